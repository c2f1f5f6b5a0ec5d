{{- define "sqlmoat.name" -}}
{{- ternary .Release.Name (printf "%s-sqlmoat" .Release.Name) (contains "sqlmoat" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "sqlmoat.selector" -}}
app.kubernetes.io/name: sqlmoat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sqlmoat.metadata" -}}
name: {{ include "sqlmoat.name" . }}
labels:
  {{- include "sqlmoat.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
