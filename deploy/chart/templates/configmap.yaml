apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "sqlmoat.metadata" . | nindent 2 }}
data:
  sqlmoat.toml: {{ required "config must hold a sqlmoat.toml" .Values.config | quote }}
