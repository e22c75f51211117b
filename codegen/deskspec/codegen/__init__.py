"""The generator. It imports nothing that it generates, so it runs when that is broken."""

from deskspec.codegen.load import meta_schema

__all__ = ["meta_schema"]
