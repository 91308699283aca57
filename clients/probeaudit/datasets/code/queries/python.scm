; Python's syntax in the engine's terms. _boolean.py says what each capture means.

; Where a value is tested or returned.
(if_statement condition: (_) @conditional)
(elif_clause condition: (_) @conditional)
(conditional_expression "if" (_) @conditional "else")
(if_clause (_) @conditional)
(while_statement condition: (_) @loop)
(return_statement (_) @return)

[(not_operator) (boolean_operator) (parenthesized_expression)] @connective

[(true) (false) (comparison_operator) (not_operator)] @boolean
(call
  function: (identifier) @_builtin
  (#any-of? @_builtin "all" "any" "bool" "callable" "hasattr" "isinstance" "issubclass")) @boolean

(assignment left: (_) @target right: (_) @value) @binding
(named_expression name: (_) @target value: (_) @value) @binding
[(pattern_list) (tuple_pattern) (list_pattern) (expression_list) (tuple) (list)] @sequence
[(list_splat) (list_splat_pattern)] @spread

(default_parameter name: (identifier) @declared value: [(true) (false)])
(typed_default_parameter name: (identifier) @declared value: [(true) (false)])
(typed_default_parameter name: (identifier) @declared type: (type) @_type (#eq? @_type "bool"))
(typed_parameter (identifier) @declared type: (type) @_type (#eq? @_type "bool"))
(assignment left: (identifier) @declared type: (type) @_type (#eq? @_type "bool"))
