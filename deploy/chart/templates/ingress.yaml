{{- if .Values.ingress.enabled }}
{{- $host := required "ingress.host is needed" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "sqlmoat.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  tls:
    - hosts: [{{ $host | quote }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ . | quote }}
      {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          # Not /mcp alone, since clients also read /.well-known and /oauth.
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "sqlmoat.name" . }}
                port:
                  name: http
{{- end }}
