"""`kuiper mcp`: a relay in front of a stdio MCP server, which meters its tool calls."""
