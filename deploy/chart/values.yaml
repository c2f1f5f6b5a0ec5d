image:
  # Where you pushed the image that deploy/Dockerfile builds.
  repository: sqlmoat
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# With more than one, see "Several replicas" in docs/deployment.md.
replicas: 1

# sqlmoat.toml. It must name a connection, and holds no secret.
config: ""

# The address of /mcp as clients know it. With an Ingress it follows from the host.
publicUrl: ""

# Variables for the server: SQLMOAT_BEARER_TOKEN, and any that `config` names with password_env.
secrets: {}
# A Secret of such variables that you manage yourself, in place of `secrets`.
existingSecret: ""
env: []

service:
  port: 3000

ingress:
  enabled: false
  className: ""
  host: ""
  # The Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}

metrics:
  enabled: false
  port: 9090

networkPolicy:
  enabled: true
  # Who may call. By default, this namespace's pods. With an Ingress, add its controller's.
  from:
    - podSelector: {}
  # Who may read the metrics.
  metricsFrom:
    - podSelector: {}
  # Rules for the databases and the identity provider. Without any, only DNS is reachable.
  egress: []

# Longer than limits.timeout, so that calls in progress can finish.
terminationGracePeriodSeconds: 45

resources:
  requests:
    cpu: 250m
    memory: 512Mi
  limits:
    # The server, and one worker at its default cap.
    memory: 3Gi

# Room for saved results and spilling.
temporarySize: 6Gi
volumes: []
volumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
