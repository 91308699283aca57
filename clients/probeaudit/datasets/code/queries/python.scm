; Python in the engine's terms. Each module of the engine says what its captures mean.

(identifier) @name
(attribute attribute: (identifier) @ignore)
(keyword_argument name: (identifier) @ignore)
(keyword_pattern . (identifier) @ignore)
(dotted_name (identifier) (identifier) @ignore)
(aliased_import name: (dotted_name (identifier) @ignore))
(import_from_statement module_name: (dotted_name (identifier) @ignore))
(relative_import (dotted_name (identifier) @ignore))
(call function: (identifier) @called)
((block) @unparseable (#eq? @unparseable ""))
[(module) (block)] @aligned

; Statements.
(module (_) @statement)
(block (_) @statement)
[(elif_clause) (except_clause) (decorator) (function_definition) (class_definition)] @statement
[(block) (else_clause) (finally_clause)] @block
(function_definition) @function
(class_definition) @container
(string) @string

; Scopes.
[(function_definition) (lambda)] @scope.function
(class_definition) @scope.class
[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope.block @repeated
(list_comprehension body: (_) . (for_in_clause right: (_) @outside))
(set_comprehension body: (_) . (for_in_clause right: (_) @outside))
(dictionary_comprehension body: (_) . (for_in_clause right: (_) @outside))
(generator_expression body: (_) . (for_in_clause right: (_) @outside))
(function_definition name: (identifier) @symbol @outside)
(function_definition return_type: (_) @outside)
(class_definition name: (identifier) @class @outside)
(class_definition superclasses: (_) @outside)
(default_parameter value: (_) @use @outside)
(typed_default_parameter type: (_) @use @outside value: (_) @use @outside)
(typed_parameter type: (_) @use @outside)
(global_statement (identifier) @global)
(nonlocal_statement (identifier) @nonlocal)

; Declarations.
[
  (pattern_list) (tuple_pattern) (list_pattern) (list_splat_pattern) (dictionary_splat_pattern)
  (default_parameter) (typed_parameter) (typed_default_parameter) (as_pattern_target)
] @pattern
(as_pattern_target [(tuple) (list) (parenthesized_expression)] @pattern)
[(parameters) (lambda_parameters)] @pattern @parameter
(assignment left: (_) @variable)
(augmented_assignment left: (identifier) @variable @updated)
(named_expression name: (identifier) @hoisted)
(as_pattern_target) @variable
(case_pattern (dotted_name . (identifier) @variable .))
(keyword_pattern (dotted_name . (identifier) @variable .))
(splat_pattern (identifier) @variable)
(as_pattern (case_pattern) (identifier) @variable)
(import_statement name: (dotted_name . (identifier) @symbol))
(import_from_statement name: (dotted_name (identifier) @symbol))
(aliased_import alias: (identifier) @symbol)

; Roles.
(for_statement left: (_) @variable @iterator body: (_) @repeated)
(for_in_clause left: (_) @variable @iterator)
(while_statement condition: (_) @repeated body: (_) @repeated)
(subscript subscript: [(identifier) (parenthesized_expression) (tuple)] @index)
[(parenthesized_expression) (tuple)] @grouping
(call
  function: (attribute object: (identifier) @updated attribute: (identifier) @_method)
  (#any-of? @_method "append" "appendleft" "extend" "add" "insert" "update"))
(assignment left: (_) @target right: (_) @value) @binding
(named_expression name: (_) @target value: (_) @value) @binding
[(pattern_list) (tuple_pattern) (list_pattern) (expression_list) (tuple) (list)] @sequence
[(list_splat) (list_splat_pattern)] @spread

; Booleans.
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
(default_parameter name: (identifier) @declared value: [(true) (false)])
(typed_default_parameter name: (identifier) @declared value: [(true) (false)])
(typed_default_parameter name: (identifier) @declared type: (type) @_type (#eq? @_type "bool"))
(typed_parameter (identifier) @declared type: (type) @_type (#eq? @_type "bool"))
(assignment left: (identifier) @declared type: (type) @_type (#eq? @_type "bool"))

; What stands in the way of renaming.
(call function: (identifier) @dynamic (#any-of? @dynamic "eval" "exec" "locals" "globals"))
(call function: (identifier) @dynamic arguments: (_) @_given (#eq? @dynamic "vars") (#not-match? @_given "\\w"))
(interpolation "=") @fixed
(assignment left: (identifier) @fixed (#match? @fixed "^__.*__$"))
(assignment left: (identifier) @_all right: (_) @member (#eq? @_all "__all__"))
(class_definition body: (block (class_definition name: (identifier) @fixed)))
(keyword_argument name: (identifier) @keyword)
(wildcard_import) @member.any
(argument_list (dictionary_splat) @keyword.any)
