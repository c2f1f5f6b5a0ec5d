apiVersion: v2
name: sqlmoat
description: An MCP server that lets untrusted agents query SQL databases from a sandbox
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
