// The official TypeScript client, through a whole authorization-code flow and then a refresh. It prints what it got.

import {
  Client,
  type OAuthClientProvider,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

const url = new URL(process.argv[2]);
// It is never fetched.
const redirectUrl = "http://127.0.0.1/callback";
type Kept<Name extends "tokens" | "discoveryState"> = Awaited<ReturnType<Required<OAuthClientProvider>[Name]>>;
let tokens: Kept<"tokens">;
let discovered: Kept<"discoveryState">;
let verifier = "";
let callback = new URLSearchParams();
let asked: string | null = null;

/** Follows the provider's redirects, with its cookies, until it sends the browser back. */
async function browse(start: URL): Promise<void> {
  asked = start.searchParams.get("scope");
  const cookies = new Map<string, string>();
  let at = start;
  while (!at.href.startsWith(redirectUrl)) {
    const reply = await fetch(at, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const cookie of reply.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const next = reply.headers.get("location");
    if (!next) throw new Error(await reply.text());
    at = new URL(next, at);
  }
  callback = at.searchParams;
}

const authProvider: OAuthClientProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], grant_types: ["authorization_code", "refresh_token"] },
  clientInformation: () => ({ client_id: "desktop" }),
  redirectToAuthorization: browse,
  tokens: () => tokens,
  saveTokens: (saved) => {
    tokens = saved;
  },
  codeVerifier: () => verifier,
  saveCodeVerifier: (saved) => {
    verifier = saved;
  },
  discoveryState: () => discovered,
  saveDiscoveryState: (saved) => {
    discovered = saved;
  },
};

async function query(transport = new StreamableHTTPClientTransport(url, { authProvider })): Promise<unknown> {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const result = await client.callTool({ name: "run_query", arguments: { sql: "SELECT 7 AS a", format: "csv" } });
  await client.close();
  return result.content[0].text;
}

const first = new StreamableHTTPClientTransport(url, { authProvider });
await query(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
await first.finishAuth(callback);
const signedIn = await query();
if (tokens) tokens.access_token = "spent";
console.log(JSON.stringify({ asked, issuer: discovered?.authorizationServerUrl, signedIn, refreshed: await query() }));
