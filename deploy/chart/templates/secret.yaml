{{- if and .Values.secrets .Values.existingSecret }}
{{- fail "set secrets or existingSecret, not both" }}
{{- end }}
{{- if .Values.secrets }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "sqlmoat.metadata" . | nindent 2 }}
data:
  {{- range $name, $value := .Values.secrets }}
  {{ $name | quote }}: {{ toString $value | b64enc | quote }}
  {{- end }}
{{- end }}
