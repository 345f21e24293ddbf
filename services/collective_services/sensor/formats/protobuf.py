"""Protobuf message classes from a short schema, with no generated code."""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.descriptor_pool import DescriptorPool


def message_classes(schema: dict[str, str]) -> dict[str, Any]:
    """A field is `name=number:type`. A type in brackets is repeated, and `@group` is a oneof."""
    types = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="schema", syntax="proto3")
    for message, fields in schema.items():
        described = file.message_type.add(name=message)
        groups: dict[str, int] = {}
        for text in fields.split():
            declared, _, group = text.partition("@")
            name, number, spelled = declared.replace("=", ":").split(":")
            field, kind = described.field.add(name=name, number=int(number)), spelled.strip("[]")
            field.label = types.LABEL_OPTIONAL if kind == spelled else types.LABEL_REPEATED
            if kind in schema:
                field.type_name = f".{kind}"
            else:
                field.type = getattr(types, f"TYPE_{kind.upper()}")
            if group:
                field.oneof_index = groups.setdefault(group, len(groups))
        for group in groups:
            described.oneof_decl.add(name=group)
    return message_factory.GetMessages([file], DescriptorPool())
