(identifier) @name
(member_access_expression name: [(identifier) @member (generic_name (identifier) @member)])
(member_binding_expression name: (identifier) @member)
(qualified_name name: (identifier) @member)
(argument name: (_) @keyword)
(initializer_expression (assignment_expression left: (identifier) @key))

[(method_declaration) (constructor_declaration) (local_function_statement) (lambda_expression)] @scope.function
[(class_declaration) (struct_declaration) (interface_declaration) (record_declaration) (enum_declaration)] @scope.class
[(block) (for_statement) (foreach_statement) (catch_clause) (using_statement) (switch_expression_arm)] @scope.block

(method_declaration name: (_) @define.function @outside)
(local_function_statement name: (_) @define.function @outside)
(class_declaration name: (_) @define.type @outside)
(struct_declaration name: (_) @define.type @outside)
(interface_declaration name: (_) @define.type @outside)
(record_declaration name: (_) @define.type @outside)
(enum_declaration name: (_) @define.type @outside)
(type_parameter name: (_) @define.type)
(enum_member_declaration name: (_) @define.field)
(property_declaration name: (_) @define.field)
(field_declaration (variable_declaration (variable_declarator name: (_) @define.field)))
(variable_declarator name: (_) @define.variable)
(parameter name: (_) @define.parameter)
(implicit_parameter) @name @define.parameter
(foreach_statement left: (_) @define.variable)
(catch_declaration name: (_) @define.variable)
(declaration_expression name: (_) @define.variable)
(declaration_pattern name: (_) @define.variable)
(base_list (identifier) @base)

(using_directive [(identifier) (qualified_name)] @import.whole .) @import
(using_directive name: (_) @import.alias @define.import)
