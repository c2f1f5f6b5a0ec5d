# One PostgreSQL database for many tenants, behind an Ingress, with OAuth.
replicas: 2
existingSecret: sqlmoat-secrets
config: |
  oauth_issuer = "https://id.example.com/realms/agents"
  oauth_scopes = ["openid"]

  [connections.shop]
  url = "postgresql://db.example.com/shop?sslmode=verify-full&sslrootcert=system"
  username = "agent"
  password_env = "SHOP_PASSWORD"
  rows = { orders = "tenant_id = $claims.tenant" }
ingress:
  enabled: true
  host: sql.example.com
  tlsSecret: sql-example-com
metrics:
  enabled: true
networkPolicy:
  from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: ingress
  egress:
    - ports: [{ port: 443 }, { port: 5432 }]
