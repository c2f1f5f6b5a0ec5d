apiVersion: v1
kind: Service
metadata:
  {{- include "sqlmoat.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "sqlmoat.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
