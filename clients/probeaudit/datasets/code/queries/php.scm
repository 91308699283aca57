; PHP in the engine's terms. Each module of the engine says what its captures mean.

; A variable belongs to the function that mentions it.
(variable_name) @name @mentioned
((variable_name) @ignore (#match? @ignore "^[$](this|GLOBALS|argc|argv|_[A-Z]+)$"))
(property_element name: (variable_name) @ignore @use)
(scoped_property_access_expression name: (variable_name) @ignore @use)
(class_declaration name: (name) @name @type @class)
(named_type (name) @name @type)
(base_clause (name) @name @type)
(object_creation_expression (name) @name @type)
(scoped_call_expression scope: (name) @name @type)
(scoped_property_access_expression scope: (name) @name @type)
(class_constant_access_expression . (name) @name @type)
(binary_expression operator: "instanceof" right: (name) @name @type)

; Statements.
(program (_) @statement)
(compound_statement (_) @statement)
(colon_block (_) @statement)
(declaration_list (_) @statement)
[
  (expression_statement) (echo_statement) (return_statement) (break_statement) (continue_statement)
  (if_statement) (else_if_clause) (for_statement) (foreach_statement) (while_statement) (do_statement)
  (case_statement) (catch_clause)
] @statement
[(compound_statement) (colon_block) (declaration_list) (switch_block) (else_clause)] @block
[(function_definition) (method_declaration)] @function
[(class_declaration) (trait_declaration) (interface_declaration) (namespace_definition)] @container
[(string) (encapsed_string) (heredoc) (nowdoc)] @string

; Scopes. An arrow function sees the variables around it.
[(function_definition) (method_declaration) (anonymous_function)] @scope.function
(arrow_function) @scope.block
(global_declaration (variable_name) @global)
(anonymous_function_use_clause (variable_name) @nonlocal)
(anonymous_function_use_clause (by_ref (variable_name) @nonlocal))

; Declarations.
[(pair) (by_ref) (list_literal)] @pattern
(list_literal (variable_name) @use . "=>")
(simple_parameter name: (variable_name) @parameter)
(variadic_parameter name: (variable_name) @parameter)

; Roles.
[(for_statement) (foreach_statement) (while_statement) (do_statement)] @repeated
(foreach_statement "as" . (_) @iterator)
(for_statement initialize: (_) @for.start)
(for_statement update: (_) @for.step)
(subscript_expression "[" [(variable_name) (parenthesized_expression)] @index)
(assignment_expression left: (_) @changed)
(augmented_assignment_expression left: (variable_name) @changed @updated)
(update_expression (variable_name) @changed @updated)
(assignment_expression left: (subscript_expression . (variable_name) @updated .))
(function_call_expression
  function: (name) @_function arguments: (arguments . (argument (variable_name) @updated))
  (#any-of? @_function "array_push" "array_unshift"))
(member_call_expression
  object: (variable_name) @updated name: (name) @_method (#any-of? @_method "enqueue" "push"))
(assignment_expression left: (_) @target right: (_) @value) @binding
(assignment_expression
  left: (list_literal) @sequence
  right: (array_creation_expression (array_element_initializer) @connective) @sequence)

; Booleans.
(if_statement condition: (_) @conditional)
(else_if_clause condition: (_) @conditional)
(conditional_expression condition: (_) @conditional)
(while_statement condition: (_) @loop)
(do_statement condition: (_) @loop)
(for_statement condition: (_) @loop)
(return_statement (_) @return)
(parenthesized_expression) @connective @grouping
(unary_op_expression operator: "!") @connective @boolean
(binary_expression operator: ["&&" "||" "and" "or"]) @connective @boolean
(binary_expression operator: ["==" "!=" "<>" "===" "!==" "<" "<=" ">" ">=" "instanceof"]) @boolean
(boolean) @boolean
(function_call_expression function: (name) @_function (#any-of? @_function "isset" "empty" "boolval")) @boolean
(simple_parameter type: (_) @_type name: (_) @declared (#eq? @_type "bool"))
(simple_parameter name: (_) @declared default_value: (boolean))

; What stands in the way of renaming. An included file shares the variables of the place that includes it.
(dynamic_variable_name) @dynamic
[(include_expression) (include_once_expression) (require_expression) (require_once_expression)] @dynamic
((variable_name) @dynamic (#eq? @dynamic "$GLOBALS"))
(function_call_expression function: (name) @dynamic (#match? @dynamic "(?i)^(compact|extract|eval|get_defined_vars)$"))
(property_promotion_parameter name: (_) @fixed)
(argument name: (name) @keyword)
(qualified_name (name) @member)
