// A real OpenID provider on loopback. It prints its issuer, then answers each line of JSON on its input with one:
// {"mint": claims, "header"?: {...}, "key"?: "rsa" | "ec" | "ed" | "foreign" | "public"}, "rotate" or "forms".
// Whoever comes to sign in is let in as "one". With --no-iss it lacks RFC 9207.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { exportJWK, exportSPKI, generateKeyPair, type JWTHeaderParameters, type JWTPayload, SignJWT } from "jose";
import type { KoaContextWithOIDC } from "oidc-provider";

// It warns at once of any Node that is not a long-term release.
console.info = console.warn = () => {};
const { default: Provider } = await import("oidc-provider");

type Key = { alg: string; kid: string; privateKey: CryptoKey; publicKey: CryptoKey };
type Mint = { mint: JWTPayload; header?: Partial<JWTHeaderParameters>; key?: string };

async function newKey(alg: string): Promise<Key> {
  return { alg, kid: crypto.randomUUID(), ...(await generateKeyPair(alg, { extractable: true })) };
}

const keys: Record<string, Key> = { ec: await newKey("ES256"), ed: await newKey("EdDSA") };
const foreign = await newKey("RS256");
const forms: unknown[] = [];
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

async function rotate(): Promise<void> {
  keys.rsa = await newKey("RS256");
  const jwks = Object.values(keys).map(async ({ privateKey, kid }) => ({ ...(await exportJWK(privateKey)), kid }));
  const provider = new Provider(issuer, {
    jwks: { keys: await Promise.all(jwks) },
    clients: [
      { client_id: "agent", client_secret: "hunter2", grant_types: ["client_credentials"], response_types: [] },
      {
        client_id: "desktop",
        application_type: "native",
        token_endpoint_auth_method: "none",
        grant_types: ["authorization_code", "refresh_token"],
        redirect_uris: ["http://127.0.0.1/callback"],
      },
    ],
    scopes: ["openid", "offline_access"],
    ttl: { ClientCredentials: 600 },
    extraTokenClaims: () => ({ tenant: "acme" }),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "sql", accessTokenFormat: "jwt" }) },
    },
  });
  provider.use(async (context: KoaContextWithOIDC, next: () => Promise<void>) => {
    if (context.path.startsWith("/interaction/")) {
      const { params } = await provider.interactionDetails(context.req, context.res);
      const grant = new provider.Grant({ accountId: "one", clientId: params.client_id });
      grant.addOIDCScope("offline_access");
      grant.addResourceScope(params.resource, "sql");
      const result = { login: { accountId: "one" }, consent: { grantId: await grant.save() } };
      return context.redirect(await provider.interactionResult(context.req, context.res, result));
    }
    await next();
    if (context.path === "/token") forms.push(context.oidc.body);
    if (process.argv.includes("--no-iss")) {
      delete context.body?.authorization_response_iss_parameter_supported;
      const location = context.response.get("location");
      if (location) context.set("location", location.replace(/&iss=[^&]*/, ""));
    }
  });
  server.removeAllListeners("request").on("request", provider.callback());
}

async function mint({ mint: claims, header, key = "rsa" }: Mint): Promise<string> {
  const { alg, kid, privateKey } = keys[key] ?? { ...foreign, kid: keys.rsa.kid };
  const secret = key === "public" ? new TextEncoder().encode(await exportSPKI(keys.rsa.publicKey)) : privateKey;
  const all = { iss: issuer, exp: Math.floor(Date.now() / 1000) + 3600, ...claims };
  const given = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== null));
  return new SignJWT(given).setProtectedHeader({ alg, kid, ...header }).sign(secret);
}

// The provider's own notices would be taken for answers.
await rotate();
console.log(JSON.stringify(issuer));
for await (const line of createInterface({ input: process.stdin })) {
  const command: Mint | "rotate" | "forms" = JSON.parse(line);
  if (command === "rotate") await rotate();
  console.log(JSON.stringify(typeof command === "string" ? forms.splice(0) : await mint(command)));
}
process.exit();
