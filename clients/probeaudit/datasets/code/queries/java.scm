; Java in the engine's terms. Each module of the engine says what its captures mean.

(identifier) @name
(type_identifier) @name @type
(field_access field: (identifier) @ignore @member)
(method_invocation name: (identifier) @ignore)
(method_declaration name: (identifier) @ignore)
(method_reference "::" (identifier) @ignore)
(scoped_identifier (identifier) @ignore)
(scoped_type_identifier "." (type_identifier) @ignore @member)
(element_value_pair key: (identifier) @ignore)
(labeled_statement (identifier) @ignore)
(break_statement (identifier) @ignore)
(continue_statement (identifier) @ignore)
(marker_annotation name: (identifier) @ignore)
(annotation name: (identifier) @ignore)
(interface_declaration name: (identifier) @ignore)
(enum_declaration name: (identifier) @ignore)
(constructor_declaration name: (identifier) @type)
(compact_constructor_declaration name: (identifier) @type)

; Statements.
(program (_) @statement)
(block (_) @statement)
(constructor_body (_) @statement)
(class_body (_) @statement)
(interface_body (_) @statement)
(enum_body_declarations (_) @statement)
(switch_block_statement_group (_) @statement)
[
  (expression_statement) (return_statement) (break_statement) (continue_statement) (throw_statement)
  (if_statement) (for_statement) (enhanced_for_statement) (while_statement) (do_statement) (catch_clause)
] @statement
[(block) (constructor_body) (class_body) (interface_body) (enum_body) (switch_block)] @block
[(method_declaration) (constructor_declaration)] @function
[(class_declaration) (record_declaration) (interface_declaration) (enum_declaration)] @container
(string_literal) @string

; Scopes.
[(method_declaration) (constructor_declaration) (lambda_expression)] @scope.function
[(class_body) (interface_body) (enum_body) (record_declaration)] @scope.class
[
  (block) (switch_block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)
] @scope.block
(enhanced_for_statement value: (_) @outside)

; Declarations. A static field is the language's global variable.
(local_variable_declaration declarator: (variable_declarator name: (identifier) @variable))
(field_declaration declarator: (variable_declarator name: (identifier) @symbol))
(field_declaration (modifiers "static") declarator: (variable_declarator name: (identifier) @variable))
(constant_declaration declarator: (variable_declarator name: (identifier) @symbol))
(enum_constant name: (identifier) @symbol @member)
(formal_parameter name: (identifier) @parameter)
(spread_parameter (variable_declarator name: (identifier) @parameter))
(catch_formal_parameter name: (identifier) @variable)
(resource name: (identifier) @variable)
(lambda_expression parameters: (identifier) @parameter)
(inferred_parameters (identifier) @parameter)
(instanceof_expression name: (identifier) @variable)
(type_pattern (identifier) @variable)
(record_pattern_component (identifier) @variable)
(class_declaration name: (identifier) @class @type)
(record_declaration name: (identifier) @class @type)

; Roles. Strings and collections have methods in place of brackets.
[(for_statement) (enhanced_for_statement) (while_statement) (do_statement)] @repeated
(enhanced_for_statement name: (identifier) @variable @iterator)
(for_statement init: (_) @for.start)
(for_statement update: (_) @for.step)
(array_access index: [(identifier) (parenthesized_expression)] @index)
(method_invocation
  object: (_) @_object name: (identifier) @_method arguments: (argument_list . (identifier) @index .)
  (#any-of? @_method "charAt" "get") (#not-eq? @_object "Paths"))
(method_invocation
  object: (_) name: (identifier) @_method arguments: (argument_list . (identifier) @index . (_) .)
  (#any-of? @_method "getOrDefault" "put" "set"))
(assignment_expression left: (identifier) @changed)
(assignment_expression left: (identifier) @updated operator: _ @_operator (#not-eq? @_operator "="))
(update_expression (identifier) @changed @updated)
(method_invocation
  object: (identifier) @updated name: (identifier) @_method
  (#any-of? @_method "addAll" "addFirst" "addLast" "append" "insert" "offer" "offerFirst" "offerLast" "push"))
; A BigInteger's `add` changes nothing, so it counts only where its result is dropped or tested.
([
  (expression_statement (method_invocation object: (identifier) @updated name: (_) @_method))
  (unary_expression (method_invocation object: (identifier) @updated name: (_) @_method))
  (if_statement condition: (_ (method_invocation object: (identifier) @updated name: (_) @_method)))
] (#eq? @_method "add"))
(assignment_expression left: (_) @target operator: "=" right: (_) @value) @binding
(variable_declarator name: (_) @target value: (_) @value) @binding

; Booleans.
(if_statement condition: (_) @conditional)
(ternary_expression condition: (_) @conditional)
(while_statement condition: (_) @loop)
(do_statement condition: (_) @loop)
(for_statement condition: (_) @loop)
(return_statement (_) @return)
(parenthesized_expression) @connective @grouping
(unary_expression operator: "!") @connective @boolean
(binary_expression operator: ["&&" "||"]) @connective @boolean
(binary_expression operator: ["==" "!=" "<" "<=" ">" ">="]) @boolean
[(true) (false) (instanceof_expression)] @boolean
(local_variable_declaration type: (boolean_type) declarator: (variable_declarator name: (_) @declared !dimensions))
(field_declaration type: (boolean_type) declarator: (variable_declarator name: (_) @declared !dimensions))
(formal_parameter type: (boolean_type) name: (_) @declared !dimensions)

; What stands in the way of renaming.
(record_declaration parameters: (formal_parameters (formal_parameter name: (identifier) @fixed)))
(switch_label (identifier) @fixed)
(import_declaration (scoped_identifier name: (identifier) @member))
