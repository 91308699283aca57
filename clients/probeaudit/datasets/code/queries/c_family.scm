; What C and C++ share. Each module of the engine says what its captures mean.

; The grammar cannot tell a type from a variable in `sizeof(n)` or `array<int, n>`, so both are looked up.
[(identifier) (type_identifier)] @name
(field_identifier) @name @ignore
(struct_specifier name: (type_identifier) @type)
(union_specifier name: (type_identifier) @ignore)
(enum_specifier name: (type_identifier) @ignore)
(preproc_params (identifier) @ignore)
(preproc_ifdef name: (identifier) @ignore)
; A macro's text is not parsed. The patterns pass over its strings, and stop at its comment.
([(preproc_def value: (_) @opaque) (preproc_function_def value: (_) @opaque)]
  (#match? @opaque "(?s)^(?>\"(\\\\.|[^\"\\\\])*\"|(?!//).)*?(\\b(for|while|push_back|emplace_back)\\b|\\w\\s*\\[)"))
([(preproc_def value: (_) @opaque.update) (preproc_function_def value: (_) @opaque.update)]
  (#match? @opaque.update "(?s)^(?>\"(\\\\.|[^\"\\\\])*\"|(?!//).)*?(\\+\\+|--|([-+*/%&|^]|<<|>>)=)"))

; Statements.
(translation_unit (_) @statement)
(compound_statement (_) @statement)
(field_declaration_list (_) @statement)
(declaration_list (_) @statement)
(case_statement (declaration) @statement)
[
  (expression_statement) (return_statement) (break_statement) (continue_statement) (if_statement)
  (for_statement) (while_statement) (do_statement) (switch_statement) (function_definition)
] @statement
(preproc_if (declaration) @statement)
(preproc_ifdef (declaration) @statement)
(preproc_else (declaration) @statement)
[(compound_statement) (field_declaration_list) (declaration_list) (else_clause)] @block
(function_definition) @function
[(struct_specifier) (linkage_specification) (preproc_if) (preproc_ifdef)] @container
(string_literal) @string

; Scopes.
(function_definition) @scope.function
(field_declaration_list) @scope.class
[(compound_statement) (for_statement) (if_statement) (while_statement) (switch_statement)] @scope.block
(function_declarator parameters: (_) @signature)
(abstract_function_declarator parameters: (_) @signature)

; Declarations.
[(init_declarator) (pointer_declarator) (array_declarator) (parenthesized_declarator)] @pattern
(init_declarator value: (_) @use)
(array_declarator size: (_) @use)
(declaration declarator: (_) @variable)
(parameter_declaration declarator: (_) @parameter)
(function_declarator declarator: (parenthesized_declarator (pointer_declarator (identifier) @variable)))
(function_declarator declarator: (identifier) @symbol.file)
(field_declaration declarator: (_) @symbol)
(enumerator name: (identifier) @symbol)
(type_definition declarator: (_) @symbol)
(preproc_def name: (identifier) @symbol.file @fixed)
(preproc_function_def name: (identifier) @symbol.file @fixed)
(struct_specifier name: (type_identifier) @class body: (_))
(type_definition type: (struct_specifier) declarator: (type_identifier) @class @type)

; Roles.
[(for_statement) (while_statement) (do_statement)] @repeated
(for_statement initializer: (_) @for.start)
(for_statement update: (_) @for.step)
(assignment_expression left: (identifier) @changed)
(assignment_expression left: (identifier) @updated operator: _ @_operator (#not-eq? @_operator "="))
(update_expression argument: (identifier) @changed @updated)
(assignment_expression left: (_) @target operator: "=" right: (_) @value) @binding
(init_declarator declarator: (_) @target value: (_) @value) @binding

; Booleans.
(if_statement condition: (_) @conditional)
(conditional_expression condition: (_) @conditional)
(while_statement condition: (_) @loop)
(do_statement condition: (_) @loop)
(for_statement condition: (_) @loop)
(return_statement (_) @return)
(parenthesized_expression) @connective @grouping
(unary_expression operator: "!") @connective @boolean
(binary_expression operator: ["&&" "||"]) @connective @boolean
(binary_expression operator: ["==" "!=" "<" "<=" ">" ">="]) @boolean
[(true) (false)] @boolean
(declaration
  type: (_) @_type declarator: [(identifier) @declared (init_declarator declarator: (identifier) @declared)]
  (#any-of? @_type "bool" "_Bool"))
(parameter_declaration type: (_) @_type declarator: (identifier) @declared (#any-of? @_type "bool" "_Bool"))

; What stands in the way of renaming.
(preproc_arg) @fixed
((preproc_arg) @dynamic (#match? @dynamic "#"))
(declaration (storage_class_specifier) @_storage declarator: (_) @fixed (#eq? @_storage "extern"))
