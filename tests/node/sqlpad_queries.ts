// The SQLPad mock's saved queries.

import type { Json } from "./sqlpad_engine.ts";

export class Refusal extends Error {
  status: number;

  constructor(status: number, title?: string) {
    super(title ?? { 403: "Forbidden", 404: "Not found" }[status] ?? "Internal Server Error");
    this.status = status;
  }
}

export const queries = new Map<string, Json>();

function rights(query: Json, user: Json): Json {
  const owns = user.role === "admin" || query.createdBy === user.id;
  const shares: Json[] = query.acl.filter(
    (share: Json) => share.groupId === "__EVERYONE__" || share.userId === user.id,
  );
  return { canRead: owns || shares.length > 0, canWrite: owns || shares.some((share) => share.write), canDelete: owns };
}

export function save(user: Json, body: Json, old?: Json): Json {
  const now = new Date().toISOString();
  const createdByUser = { id: user.id, name: null, email: user.email ?? null };
  const query = old ?? {
    id: crypto.randomUUID(),
    chart: null,
    tags: [],
    acl: [],
    createdBy: user.id,
    createdAt: now,
    createdByUser,
  };
  const share = (entry: Json, id: number): Json => ({ id, queryId: query.id, userId: null, groupId: null, ...entry });
  Object.assign(query, body, { updatedBy: user.id, updatedAt: now, acl: body.acl?.map(share) ?? query.acl });
  query.tags.sort();
  queries.set(query.id, query);
  return find(user, query.id, "canRead");
}

export function find(user: Json, id: string, right: string): Json {
  const query = queries.get(id);
  if (!query) throw new Refusal(404);
  // A service token is no user, and SQLPad fails to look its creator up.
  if (!query.createdByUser.email) throw new Refusal(500);
  if (!rights(query, user)[right]) throw new Refusal(403);
  return { ...query, ...rights(query, user) };
}

export function list(user: Json, asked: URLSearchParams): [Json[], string] {
  const sortBy = asked.get("sortBy") ?? "-updatedAt";
  const [limit, offset] = [Number(asked.get("limit") ?? 100), Number(asked.get("offset") ?? 0)];
  if (asked.has("tags")) throw new Refusal(500);
  if (!/^[+-](name|updatedAt)$/.test(sortBy)) throw new Refusal(400, 'sortBy field must be "name" or "updatedAt"');
  const matches = (query: Json): boolean =>
    rights(query, user).canRead &&
    ["connectionId", "createdBy"].every((key) => !asked.has(key) || asked.get(key) === query[key]) &&
    (!asked.has("ownedByUser") || asked.get("ownedByUser") === String(query.createdBy === user.id)) &&
    asked.getAll("tags[]").every((tag) => query.tags.includes(tag)) &&
    `${query.name} ${query.queryText}`.toLowerCase().includes((asked.get("search") ?? "").toLowerCase());
  const order = (a: Json, b: Json): number =>
    a[sortBy.slice(1)].localeCompare(b[sortBy.slice(1)]) * Number(`${sortBy[0]}1`);
  const page = [...queries.values()]
    .filter(matches)
    .sort(order)
    .slice(offset, offset + limit);
  const link = (at: number, rel: string): string =>
    `</api/queries?limit=${limit}&offset=${at}${asked.has("sortBy") ? `&sortBy=${encodeURIComponent(sortBy)}` : ""}>; rel="${rel}"`;
  const links = [offset > 0 && link(offset - limit, "prev"), page.length === limit && link(offset + limit, "next")];
  const shown = ({ connectionId, updatedBy, createdAt, updatedAt, ...query }: Json): Json => ({
    ...query,
    connection: { id: connectionId, name: null, driver: null },
    ...rights(query, user),
  });
  return [page.map(shown), links.filter(Boolean).join(", ")];
}
