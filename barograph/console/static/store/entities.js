// Entities: the posts and users in the server's responses. Each is stored once, and every result that
// contains it refers to that one object. So a like, an edit or a new name shows in all lists at once.
//
// An object is an entity if the query selects its `id`. Leave the `id` out where a query selects a field with
// arguments, such as a user's `posts(after:)`, whose value differs between queries.

import { me, onUpdate, update } from "./state.js";

const ENTITY_ID = /^(post|user):/;

const entities = new Map();
const otherTabs = new BroadcastChannel("barograph.entities");
let ownerId = me()?.id;

/** Stores the entities in a response, and returns a copy of the response that refers to the stored ones. */
export function normalize(value) {
  if (Array.isArray(value)) return value.map(normalize);
  if (value === null || typeof value !== "object") return value;
  const fields = Object.fromEntries(Object.entries(value).map(([name, field]) => [name, normalize(field)]));
  if (!ENTITY_ID.test(fields.id)) return fields;
  if (!entities.has(fields.id)) entities.set(fields.id, {});
  return Object.assign(entities.get(fields.id), fields);
}

/** Stores changed entities in every tab, such as a mutation's result or `{ id, isDeleted: true }`. */
export function changeEntities(changed) {
  otherTabs.postMessage({ userId: ownerId, changed });
  normalize(changed);
  update();
}

otherTabs.onmessage = ({ data: { userId, changed } }) => {
  if (userId === ownerId) normalize(changed);
  update();
};

// Fields such as `likedByMe` are true only for the user who asked.
onUpdate(() => {
  if (me()?.id !== ownerId) entities.clear();
  ownerId = me()?.id;
});
