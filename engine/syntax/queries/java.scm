[(identifier) (type_identifier)] @name
(field_access field: (identifier) @member)
(method_invocation name: (_) @member)
(method_reference "::" (identifier) @member)
(scoped_identifier name: (_) @member)
(scoped_identifier scope: (identifier) @foreign)
(scoped_type_identifier "." (type_identifier) @member)
(element_value_pair key: (_) @keyword)
(labeled_statement (identifier) @label)
(break_statement (identifier) @label)
(continue_statement (identifier) @label)

[(method_declaration) (constructor_declaration) (lambda_expression)] @scope.function
[(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)
 (annotation_type_declaration)] @scope.class
(object_creation_expression (class_body) @scope.class)
[(block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)
 (switch_block)] @scope.block
(enhanced_for_statement value: (_) @outside)

(method_declaration name: (_) @define.function @member @outside)
(class_declaration name: (_) @define.type @outside)
(interface_declaration name: (_) @define.type @outside)
(enum_declaration name: (_) @define.type @outside)
(record_declaration name: (_) @define.type @outside)
(annotation_type_declaration name: (_) @define.type @outside)
(type_parameter (type_identifier) @define.type)
(enum_constant name: (_) @define.field)
(field_declaration (variable_declarator name: (_) @define.field))
(variable_declarator name: (_) @define.variable)
(local_variable_declaration (variable_declarator) @after)
(formal_parameter name: (_) @define.parameter)
(lambda_expression parameters: (identifier) @define.parameter)
(inferred_parameters (identifier) @define.parameter)
(catch_formal_parameter name: (_) @define.variable)
(enhanced_for_statement name: (_) @define.variable)
(resource name: (_) @define.variable)
(instanceof_expression name: (_) @define.variable) @shadows
(type_pattern (identifier) @define.variable) @shadows
(superclass (type_identifier) @base)
(type_list (type_identifier) @base)

(import_declaration) @import
(import_declaration (scoped_identifier scope: (_) @import.module name: (_) @import.name @define.import @variable) . ";")
(import_declaration (scoped_identifier) @import.module (asterisk) @import.name)

(block_comment) @documentation
