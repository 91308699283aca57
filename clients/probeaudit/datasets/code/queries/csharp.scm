; C# in the engine's terms. Each module of the engine says what its captures mean.

[(identifier) (implicit_parameter)] @name
(member_access_expression name: (identifier) @ignore @member)
(member_access_expression name: (generic_name (identifier) @ignore @member))
(member_binding_expression name: (identifier) @ignore)
(qualified_name name: (identifier) @ignore @member)
(qualified_name name: (generic_name (identifier) @ignore @member))
(qualified_name qualifier: (identifier) @type)
(using_directive (identifier) @ignore)
(namespace_declaration name: (identifier) @ignore)
(method_declaration name: (identifier) @ignore)
(argument name: (identifier) @ignore @keyword)
(attribute name: (identifier) @ignore)
(tuple_element name: (identifier) @ignore)
(labeled_statement (identifier) @ignore)
(goto_statement . (identifier) @ignore)
(object_creation_expression (initializer_expression (assignment_expression left: (identifier) @ignore)))
(implicit_object_creation_expression (initializer_expression (assignment_expression left: (identifier) @ignore)))
(assignment_expression right: (initializer_expression (assignment_expression left: (identifier) @ignore)))
(anonymous_object_creation_expression (identifier) @ignore . "=")
(with_initializer . (identifier) @ignore)
(subpattern . (identifier) @ignore)
(attribute_argument name: (identifier) @ignore)

; The grammar has no token for the name of a type.
(generic_name (identifier) @type)
(type_argument_list (identifier) @type)
(base_list (identifier) @type)
(variable_declaration type: (identifier) @type)
(parameter type: (identifier) @type)
(array_type type: (identifier) @type)
(nullable_type type: (identifier) @type)
(object_creation_expression type: (identifier) @type)
(foreach_statement type: (identifier) @type)
(property_declaration type: (identifier) @type)
(method_declaration returns: (identifier) @type)
(constructor_declaration name: (identifier) @type)
(destructor_declaration name: (identifier) @type)

; Statements.
(compilation_unit (_) @statement)
(block (_) @statement)
(declaration_list (_) @statement)
[
  (expression_statement) (local_declaration_statement) (return_statement) (break_statement)
  (continue_statement) (throw_statement) (if_statement) (for_statement) (foreach_statement) (while_statement)
  (do_statement) (switch_section) (catch_clause) (local_function_statement)
] @statement
[(block) (declaration_list) (switch_body) (accessor_list)] @block
[(method_declaration) (constructor_declaration) (local_function_statement)] @function
[
  (class_declaration) (struct_declaration) (record_declaration) (interface_declaration) (namespace_declaration)
] @container
[(verbatim_string_literal) (raw_string_literal) (interpolated_string_expression)] @string

; Scopes.
[
  (method_declaration) (constructor_declaration) (operator_declaration) (conversion_operator_declaration)
  (indexer_declaration) (delegate_declaration) (local_function_statement) (lambda_expression)
  (anonymous_method_expression)
] @scope.function
[(class_declaration) (struct_declaration) (record_declaration) (interface_declaration)] @scope.class
[
  (block) (switch_body) (for_statement) (foreach_statement) (while_statement) (catch_clause) (using_statement)
  (query_expression) (switch_expression_arm)
] @scope.block
(foreach_statement right: (_) @outside)

; Declarations. A static or constant field is the language's global variable.
[(declaration_expression) (parenthesized_variable_designation)] @pattern
(declaration_expression type: (_) @use) @variable
(variable_declaration (variable_declarator name: (identifier) @symbol))
(local_declaration_statement (variable_declaration (variable_declarator name: (identifier) @variable)))
(for_statement (variable_declaration (variable_declarator name: (identifier) @variable)))
(using_statement (variable_declaration (variable_declarator name: (identifier) @variable)))
(field_declaration
  (modifier) @_modifier (variable_declaration (variable_declarator name: (identifier) @variable))
  (#any-of? @_modifier "static" "const"))
(parameter name: (identifier) @parameter)
(parameter_list name: (identifier) @parameter)
(implicit_parameter) @parameter
(catch_declaration name: (identifier) @variable)
(declaration_pattern name: (identifier) @variable)
(from_clause name: (identifier) @variable @iterator)
(join_clause name: (identifier) @variable @iterator)
(join_into_clause name: (identifier) @variable)
(recursive_pattern name: (identifier) @variable)
(let_clause . (identifier) @variable)
(property_declaration name: (identifier) @symbol)
(enum_member_declaration name: (identifier) @ignore)
(local_function_statement name: (identifier) @symbol @outside)
(class_declaration name: (identifier) @class @type)
(struct_declaration name: (identifier) @class @type)
(record_declaration name: (identifier) @class @type)

; Roles.
[(for_statement) (foreach_statement) (while_statement) (do_statement)] @repeated
(foreach_statement left: (_) @variable @iterator)
(foreach_statement left: (tuple_expression (argument (declaration_expression) @iterator)))
(for_statement initializer: (_) @for.start)
(for_statement update: (_) @for.step)
(element_access_expression subscript: (bracketed_argument_list (argument) @index @grouping))
(conditional_access_expression (element_binding_expression (argument) @index @grouping))
(assignment_expression left: (element_binding_expression (argument) @index @grouping))
(tuple_expression (argument) @grouping) @grouping
(assignment_expression left: (identifier) @changed)
(assignment_expression left: (identifier) @updated operator: _ @_operator (#not-eq? @_operator "="))
(postfix_unary_expression (identifier) @changed @updated ["++" "--"])
(prefix_unary_expression ["++" "--"] (identifier) @changed @updated)
; A string's `Insert` and LINQ's `Append` change nothing, so the result must be dropped, tested or appended to.
([
  (expression_statement (invocation_expression function: (_ expression: (identifier) @updated name: (_) @_method)))
  (prefix_unary_expression (invocation_expression function: (_ expression: (identifier) @updated name: (_) @_method)))
  (if_statement (invocation_expression function: (_ expression: (identifier) @updated name: (_) @_method)))
] (#match? @_method "^(Add(Range|First|Last)?|Append(Line|Format)?|Enqueue|Insert|Push)$"))
(member_access_expression
  expression: (invocation_expression function: (_ expression: (identifier) @updated name: (_) @_method))
  name: (_) @_next
  (#match? @_method "^Append") (#match? @_next "^Append"))
(assignment_expression left: (_) @target operator: "=" right: (_) @value) @binding
(variable_declarator name: (_) @target "=" (_) @value) @binding
(tuple_expression (argument) @sequence) @sequence

; Booleans.
(if_statement condition: (_) @conditional)
(conditional_expression condition: (_) @conditional)
(while_statement condition: (_) @loop)
(do_statement condition: (_) @loop)
(for_statement condition: (_) @loop)
(return_statement (_) @return)
(parenthesized_expression) @connective @grouping
(prefix_unary_expression "!") @connective @boolean
(binary_expression operator: ["&&" "||"]) @connective @boolean
(binary_expression operator: ["==" "!=" "<" "<=" ">" ">="]) @boolean
[(boolean_literal) (is_expression) (is_pattern_expression)] @boolean
(variable_declaration type: (_) @_type (variable_declarator name: (_) @declared) (#any-of? @_type "bool" "Boolean"))
(parameter type: (_) @_type name: (_) @declared (#any-of? @_type "bool" "Boolean"))

; What stands in the way of renaming. A bare name in a tuple or an anonymous object also names its member.
(invocation_expression function: (identifier) @_function arguments: (_) @fixed (#eq? @_function "nameof"))
(anonymous_object_creation_expression (identifier) @fixed)
(tuple_expression (argument . (identifier) @fixed .))
(record_declaration (parameter_list (parameter name: (identifier) @fixed)))
((identifier) @fixed (#eq? @fixed "_"))
