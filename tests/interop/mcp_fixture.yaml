extension: urn:test:mcp-fixture/v1
summary: The tools that MCP's conformance suite calls by name.

tools:
  test_simple_text:
    summary: Answers in text.
  test_image_content:
    summary: Answers with an image.
    response: {type: object, x-image: true, properties: {}}
  test_error_handling:
    summary: Always fails.
  test_tool_with_progress:
    summary: Lasts long enough for three reports.
  test_logging_tool:
    summary: Must send no log that wasn't asked for.
  test_streaming_elicitation:
    summary: Must send no request of its own.
  json_schema_2020_12_tool:
    summary: Has a schema with the keywords of JSON Schema 2020-12.
