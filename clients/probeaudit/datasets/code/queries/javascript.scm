; JavaScript in the engine's terms. Each module of the engine says what its captures mean.

(identifier) @name
[(shorthand_property_identifier) (shorthand_property_identifier_pattern)] @name @shorthand
(import_specifier name: (identifier) @ignore alias: (_))
(export_specifier alias: (identifier) @ignore)
([
  (jsx_opening_element name: (identifier) @ignore)
  (jsx_closing_element name: (identifier) @ignore)
  (jsx_self_closing_element name: (identifier) @ignore)
] (#match? @ignore "^[a-z]"))

; Statements.
(program (_) @statement)
(statement_block (_) @statement)
(class_body (_) @statement)
(switch_case body: (_) @statement)
(switch_default body: (_) @statement)
[
  (expression_statement) (return_statement) (break_statement) (continue_statement) (throw_statement)
  (if_statement) (for_statement) (for_in_statement) (while_statement) (do_statement) (switch_case)
  (catch_clause) (function_declaration) (class_declaration)
] @statement
[(statement_block) (class_body) (switch_body) (else_clause)] @block
[(function_declaration) (generator_function_declaration) (method_definition)] @function
(class_declaration) @container
(template_string) @string

; Scopes.
[
  (function_declaration) (generator_function_declaration) (function_expression) (generator_function)
  (arrow_function) (method_definition)
] @scope.function
[(statement_block) (switch_body) (for_statement) (for_in_statement) (catch_clause) (class)] @scope.block

; Declarations.
[
  (array_pattern) (object_pattern) (pair_pattern) (rest_pattern) (assignment_pattern) (object_assignment_pattern)
] @pattern
(assignment_pattern right: (_) @use)
(object_assignment_pattern right: (_) @use)
(formal_parameters) @pattern @parameter
(arrow_function parameter: (identifier) @parameter)
(catch_clause parameter: (_) @variable)
(lexical_declaration (variable_declarator name: (_) @variable))
(variable_declaration (variable_declarator name: (_) @hoisted))
(for_in_statement kind: ["let" "const"] left: (_) @variable)
(for_in_statement kind: "var" left: (_) @hoisted)
(function_declaration name: (identifier) @symbol @outside)
(generator_function_declaration name: (identifier) @symbol @outside)
(function_expression name: (identifier) @symbol)
(generator_function name: (identifier) @symbol)
(import_clause (identifier) @symbol)
(namespace_import (identifier) @symbol)
(import_specifier name: (identifier) @symbol !alias)
(import_specifier alias: (identifier) @symbol)
(class_declaration name: (identifier) @class)
(class name: (identifier) @class)

; Roles.
[(for_statement) (for_in_statement) (while_statement) (do_statement)] @repeated
(for_in_statement left: (_) @changed @iterator)
(for_statement initializer: (_) @for.start)
(for_statement increment: (_) @for.step)
(subscript_expression index: [(identifier) (parenthesized_expression)] @index)
(call_expression
  function: (member_expression object: (_) @_object property: (_) @_method)
  arguments: (arguments . (identifier) @index .)
  (#any-of? @_method "at" "charAt" "charCodeAt" "get") (#not-match? @_object "^(axios|https?|[$])$"))
(call_expression
  function: (member_expression property: (_) @_method) arguments: (arguments . (identifier) @index . (_) .)
  (#eq? @_method "set"))
(assignment_expression left: (_) @changed)
(augmented_assignment_expression left: (identifier) @changed @updated)
(update_expression argument: (identifier) @changed @updated)
(call_expression
  function: (member_expression object: (identifier) @updated property: (_) @_method)
  (#any-of? @_method "push" "unshift" "add"))
(assignment_expression left: (_) @target right: (_) @value) @binding
(variable_declarator name: (_) @target value: (_) @value) @binding
[(array_pattern) (array)] @sequence
[(rest_pattern) (spread_element)] @spread

; Booleans.
(if_statement condition: (_) @conditional)
(ternary_expression condition: (_) @conditional)
(while_statement condition: (_) @loop)
(do_statement condition: (_) @loop)
(for_statement condition: (_) @loop)
(return_statement (_) @return)
(parenthesized_expression) @connective @grouping
(unary_expression operator: "!") @connective @boolean
(binary_expression operator: ["&&" "||"]) @connective
(binary_expression operator: ["==" "!=" "===" "!==" "<" "<=" ">" ">=" "in" "instanceof"]) @boolean
[(true) (false)] @boolean
(call_expression function: (identifier) @_function (#eq? @_function "Boolean")) @boolean
(assignment_pattern left: (identifier) @declared right: [(true) (false)])

; What stands in the way of renaming.
(call_expression function: (identifier) @dynamic (#eq? @dynamic "eval"))
[(with_statement) (jsx_opening_element) (jsx_self_closing_element)] @dynamic
(export_specifier name: (_) @member)
(export_statement declaration: (_ (variable_declarator name: (_) @member)))
(export_statement declaration: (class_declaration name: (_) @member))
(member_expression object: (identifier) @_global property: (_) @member (#any-of? @_global "globalThis" "global" "window"))
