{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sqlmoat.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sqlmoat.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # A rule with an empty `from` would admit everybody, so it is left out.
  ingress:
    {{- with .Values.networkPolicy.from }}
    - from: {{ toJson . }}
      ports: [{ port: http }]
    {{- end }}
    {{- if and .Values.metrics.enabled .Values.networkPolicy.metricsFrom }}
    - from: {{ toJson .Values.networkPolicy.metricsFrom }}
      ports: [{ port: metrics }]
    {{- end }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- range .Values.networkPolicy.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
