{{- $name := include "sqlmoat.name" . }}
{{- $inCluster := printf "%s.%s" $name .Release.Namespace }}
{{- $hosts := list $name $inCluster (printf "%s.svc" $inCluster) (printf "%s.svc.cluster.local" $inCluster) }}
{{- $publicUrl := .Values.publicUrl }}
{{- if .Values.ingress.enabled }}
{{- $hosts = append $hosts .Values.ingress.host }}
{{- $publicUrl = $publicUrl | default (printf "https://%s/mcp" .Values.ingress.host) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sqlmoat.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "sqlmoat.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "sqlmoat.selector" . | nindent 8 }}
      annotations:
        checksum/settings: {{ list .Values.config .Values.secrets | toJson | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      # A Service called sqlmoat would add SQLMOAT_* variables, which the server would refuse.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: sqlmoat
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config=/etc/sqlmoat/sqlmoat.toml
            - --transport=http
            - --host=0.0.0.0
            - --port=3000
            - --allowed-hosts={{ join "," $hosts }}
            {{- with $publicUrl }}
            - {{ printf "--public-url=%s" . | quote }}
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - --metrics-host=0.0.0.0
            - --metrics-port={{ .Values.metrics.port }}
            {{- end }}
          env: {{ toJson .Values.env }}
          {{- if or .Values.secrets .Values.existingSecret }}
          envFrom:
            - secretRef:
                name: {{ .Values.existingSecret | default $name }}
          {{- end }}
          ports:
            - name: http
              containerPort: 3000
            {{- if .Values.metrics.enabled }}
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- end }}
          # An init script may take a while.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            # Until the Service has stopped sending it requests.
            preStop:
              exec:
                command: [sleep, "5"]
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /etc/sqlmoat, readOnly: true }
            - { name: temporary, mountPath: /tmp }
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        - name: temporary
          emptyDir:
            sizeLimit: {{ .Values.temporarySize }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
