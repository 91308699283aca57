; C++, after c_family.scm.

(namespace_identifier) @name @type
(class_specifier name: (type_identifier) @type)
(qualified_identifier name: [(identifier) (type_identifier)] @ignore @member)
(qualified_identifier name: (template_function name: (identifier) @ignore))
(qualified_identifier name: (template_type name: (type_identifier) @ignore @member))
(namespace_definition name: (namespace_identifier) @ignore)
(destructor_name (identifier) @type)
(function_definition !type declarator: (function_declarator declarator: (identifier) @type))
(function_definition !type declarator: (_ declarator: (qualified_identifier name: (identifier) @type @constructor)))
(field_initializer (field_identifier) @type @constructor)
(field_declaration_list (declaration !type declarator: (function_declarator declarator: (identifier) @type)))

; Statements.
[(for_range_loop) (catch_clause) (class_specifier)] @statement
[(class_specifier) (namespace_definition)] @container
(raw_string_literal) @string

; Scopes.
(lambda_expression) @scope.function
[(for_range_loop) (catch_clause) (template_declaration)] @scope.block
(namespace_definition body: (_) @scope.block)
(for_range_loop right: (_) @outside)
(function_definition
  declarator: [(function_declarator (qualified_identifier)) (_ (function_declarator (qualified_identifier)))]
  body: (_) @detached)

; Declarations.
[(reference_declarator) (structured_binding_declarator) (variadic_declarator)] @pattern
(optional_parameter_declaration declarator: (_) @parameter)
(variadic_parameter_declaration declarator: (_) @parameter)
(lambda_capture_initializer left: (identifier) @variable @fixed)
(class_specifier name: (type_identifier) @class body: (_))
(type_parameter_declaration (type_identifier) @symbol)
(alias_declaration name: (type_identifier) @symbol)
(field_declaration declarator: (function_declarator declarator: (field_identifier) @symbol))
(function_definition declarator: (function_declarator declarator: (field_identifier) @symbol @outside))

; The grammar takes `vector<int> v(n * m);` for the declaration of a function.
(compound_statement
  (declaration
    declarator: (function_declarator
      declarator: (identifier) @variable
      parameters: (parameter_list . (parameter_declaration type: (type_identifier))))))
(declaration
  declarator: (function_declarator
    parameters: (parameter_list (parameter_declaration type: (type_identifier) declarator: (_) @use))))
(parameter_declaration type: (type_identifier) declarator: (abstract_array_declarator size: (identifier) @index))

; Roles.
(for_range_loop declarator: (_) @variable @iterator) @repeated
(subscript_argument_list [(identifier) (parenthesized_expression)] @index)
(subscript_argument_list (initializer_list) @index @grouping)
(call_expression
  function: (field_expression field: (field_identifier) @_method)
  arguments: (argument_list . (identifier) @index .)
  (#eq? @_method "at"))
(call_expression
  function: (field_expression argument: (identifier) @updated field: (field_identifier) @_method)
  (#any-of? @_method "push_back" "push_front" "push" "emplace_back" "emplace" "insert" "append"))

; Booleans.
(condition_clause) @connective
(unary_expression operator: "not") @connective @boolean
(binary_expression operator: ["and" "or"]) @connective @boolean
(optional_parameter_declaration type: (_) @_type declarator: (identifier) @declared (#eq? @_type "bool"))
([
  (parameter_declaration type: (_) @_type declarator: (reference_declarator (identifier) @declared))
  (declaration type: (_) @_type declarator: (init_declarator declarator: (reference_declarator (identifier) @declared)))
] (#eq? @_type "bool"))

; What stands in the way of renaming. A method that is defined outside its class still sees the fields.
(field_declaration declarator: (_) @member)
(field_initializer (field_identifier) @member)
