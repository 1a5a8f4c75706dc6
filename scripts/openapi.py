"""Prints the OpenAPI description of the HTTP API, from the protos and their comments."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2 as pb

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "minrisk.v1"
STATUS = ".google.rpc.Status"

Schema = dict[str, Any]
Field = pb.FieldDescriptorProto
SourcePath = tuple[int, ...]  # Field numbers and indices, from a file descriptor to an element.


def make_ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name.rpartition('.')[2]}"}


SCALARS: dict[int, Schema] = {
    Field.TYPE_BOOL: {"type": "boolean"},
    Field.TYPE_BYTES: {"type": "string", "format": "byte"},
    Field.TYPE_DOUBLE: make_ref("Double"),
    Field.TYPE_INT32: {"type": "integer", "format": "int32"},
    Field.TYPE_INT64: {"type": "string", "format": "int64"},
    Field.TYPE_SINT32: {"type": "integer", "format": "int32"},
    Field.TYPE_STRING: {"type": "string"},
    Field.TYPE_UINT32: {"type": "integer", "format": "int64", "minimum": 0},
    Field.TYPE_UINT64: {"type": "string", "format": "uint64"},
}
WELL_KNOWN: dict[str, Schema] = {
    ".google.protobuf.Any": {"type": "object", "required": ["@type"]},
    ".google.protobuf.Duration": {"type": "string", "pattern": r"^-?\d+(\.\d+)?s$"},
    ".google.protobuf.Struct": {"type": "object", "additionalProperties": True},
    ".google.protobuf.Timestamp": {"type": "string", "format": "date-time"},
    ".google.protobuf.Value": {},
}
DOUBLE: Schema = {
    "oneOf": [
        {"type": "number", "format": "double"},
        {"type": "string", "enum": ["NaN", "Infinity", "-Infinity"]},
    ]
}


def add_description(schema: Schema, text: str) -> Schema:
    if not text:
        return schema
    # OpenAPI 3.0 ignores the siblings of a $ref.
    return {"description": text, **({"allOf": [schema]} if "$ref" in schema else schema)}


class OpenApiBuilder:
    """Builds the OpenAPI document for the methods in `files` and the schemas they reference."""

    def __init__(self, files: Iterable[pb.FileDescriptorProto]) -> None:
        self.comments: dict[tuple[str, SourcePath], str] = {}
        self.types: dict[str, tuple[str, SourcePath, Any]] = {}
        self.schemas: dict[str, Schema] = {"Double": DOUBLE}
        self.files = list(files)
        for file in self.files:
            for location in file.source_code_info.location:
                paragraphs = location.leading_comments.split("\n\n")
                text = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
                self.comments[file.name, tuple(location.path)] = text
            self.index_types(file.name, f".{file.package}", (4,), file.message_type)
            self.index_types(file.name, f".{file.package}", (5,), file.enum_type)

    def index_types(
        self, file: str, scope: str, source_path: SourcePath, types: Iterable[Any]
    ) -> None:
        for i, descriptor in enumerate(types):
            name = f"{scope}.{descriptor.name}"
            self.types[name] = (file, (*source_path, i), descriptor)
            if isinstance(descriptor, pb.DescriptorProto):
                self.index_types(file, name, (*source_path, i, 3), descriptor.nested_type)
                self.index_types(file, name, (*source_path, i, 4), descriptor.enum_type)

    def get_comment(self, file: str, *source_path: int) -> str:
        return self.comments.get((file, source_path), "")

    def resolve_type(self, name: str) -> Schema:
        if name in WELL_KNOWN:
            return WELL_KNOWN[name]
        if name not in self.schemas:
            self.schemas[name] = {}  # A placeholder, for recursive types.
            self.schemas[name] = self.make_type_schema(*self.types[name])
        return make_ref(name)

    def make_type_schema(self, file: str, source_path: SourcePath, descriptor: Any) -> Schema:
        text = self.get_comment(file, *source_path)
        if isinstance(descriptor, pb.EnumDescriptorProto):
            names = [value.name for value in descriptor.value]
            description_lines = [
                f"- {name}: {self.get_comment(file, *source_path, 2, i)}"
                for i, name in enumerate(names)
            ]
            return add_description(
                {"type": "string", "enum": names}, "\n".join([text, *description_lines])
            )
        for i, oneof in enumerate(descriptor.oneof_decl):
            names = [
                f.name for f in descriptor.field if f.HasField("oneof_index") and f.oneof_index == i
            ]
            if len(names) > 1:
                oneof_comment = self.get_comment(file, *source_path, 8, i) or oneof.name
                text += f"\n\n{oneof_comment} At most one of: {', '.join(names)}."
        properties = {
            field.name: add_description(
                self.make_field_schema(field), self.get_comment(file, *source_path, 2, i)
            )
            for i, field in enumerate(descriptor.field)
        }
        return add_description({"type": "object", "properties": properties}, text)

    def make_field_schema(self, field: Field) -> Schema:
        if field.type == Field.TYPE_MESSAGE:
            _, _, descriptor = self.types[field.type_name]
            if descriptor.options.map_entry:
                return {
                    "type": "object",
                    "additionalProperties": self.make_field_schema(descriptor.field[1]),
                }
        item_schema = self.resolve_type(field.type_name) if field.type_name else SCALARS[field.type]
        return (
            {"type": "array", "items": item_schema}
            if field.label == Field.LABEL_REPEATED
            else item_schema
        )

    def make_content(self, name: str, streamed: bool = False) -> Schema:
        media_type = "application/x-ndjson" if streamed else "application/json"
        return {media_type: {"schema": self.resolve_type(name)}}

    def make_operation(self, service: str, method: pb.MethodDescriptorProto, text: str) -> Schema:
        stream_description = (
            'One message per line. After a failure, the last line is {"error": Status}.'
        )
        return {
            "operationId": method.name,
            "tags": [service],
            "description": text,
            "requestBody": {
                "content": self.make_content(method.input_type, method.client_streaming)
            },
            "responses": {
                "200": {
                    "description": stream_description
                    if method.server_streaming
                    else "The response.",
                    "content": self.make_content(method.output_type, method.server_streaming),
                },
                "default": {"description": "An error.", "content": self.make_content(STATUS)},
            },
        }

    def build_document(self, version: str) -> Schema:
        tags, paths = [], {}
        for file in self.files:
            for service_index, service in enumerate(
                file.service if file.package == PACKAGE else []
            ):
                tags.append(
                    {
                        "name": service.name,
                        "description": self.get_comment(file.name, 6, service_index),
                    }
                )
                for method_index, method in enumerate(service.method):
                    if not (method.client_streaming and method.server_streaming):
                        text = self.get_comment(file.name, 6, service_index, 2, method_index)
                        paths[f"/v1/{method.name}"] = {
                            "post": self.make_operation(service.name, method, text)
                        }
        schemas = {name.rpartition(".")[2]: schema for name, schema in self.schemas.items()}
        if len(schemas) < len(self.schemas):
            sys.exit("two proto types have the same unqualified name. Rename one.")
        return {
            "openapi": "3.0.3",
            "info": {"title": "minrisk", "version": version},
            "security": [{"token": []}, {}],
            "tags": tags,
            "paths": paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "schemas": dict(sorted(schemas.items())),
            },
        }


def main() -> None:
    proto_directory = ROOT / "proto"
    protos = [
        *sorted(proto_directory.glob("minrisk/v1/*.proto")),
        proto_directory / "google/rpc/status.proto",
    ]
    flags = ["--include_imports", "--include_source_info", "--descriptor_set_out=/dev/stdout"]
    compiled = subprocess.check_output(
        ["protoc", f"-I{proto_directory}", *flags, *map(str, protos)]
    )
    [version] = re.findall(r"minrisk VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    print(
        json.dumps(
            OpenApiBuilder(pb.FileDescriptorSet.FromString(compiled).file).build_document(version),
            indent=1,
        )
    )


if __name__ == "__main__":
    main()
