// Uses the Apollo Client setup from docs/reference/frontends.md as an app would, and prints what its cache holds.
import { ApolloClient, InMemoryCache, gql } from "@apollo/client";
import { filter, firstValueFrom } from "rxjs";
import WebSocket from "ws";
import { cacheSettings, connect } from "./client.mjs";

globalThis.WebSocket = WebSocket;
const { token, key, uri } = JSON.parse(process.argv[2]);
const warnings = [];
console.warn = console.error = (...words) => warnings.push(words.join(" "));

const documented = connect(token, uri);
const locationQuery = (fields) => gql(`{ location(id: "harbour") { id ${fields} } }`);
const POSTS = gql`query ($after: String) { location(id: "harbour") {
  id posts(first: 2, after: $after) { edges { cursor node { id text likeCount } } pageInfo { hasNextPage endCursor } }
} }`;

async function pagesOfPosts(client) {
  const { data } = await client.query({ query: POSTS });
  const variables = { after: data.location.posts.pageInfo.endCursor };
  await client.watchQuery({ query: POSTS }).fetchMore({ variables });
  return client.readQuery({ query: POSTS }).location.posts.edges.map(({ node }) => node);
}

async function firstOfTwoViews(client) {
  const first = locationQuery("current { time temperature } today { date high } coordinates { latitude }");
  await client.query({ query: first });
  await client.query({ query: locationQuery("current { time pressure } today { date low } coordinates { longitude }") });
  return client.readQuery({ query: first })?.location.current.temperature ?? null;
}

async function idByFragment(client) {
  const query = gql`{ location(id: "harbour") { ... on Node { id } } }`;
  return (await client.query({ query })).data.location.id ?? null;
}

async function withCache(client) {
  const posts = await pagesOfPosts(client);
  return { posts: posts.map(({ text }) => text), twoViews: await firstOfTwoViews(client), id: await idByFragment(client) };
}

async function likesInTheList(client) {
  const newest = () => client.readQuery({ query: POSTS }).location.posts.edges[0].node;
  const mutation = gql`mutation ($id: ID!) { likePost(id: $id) { id likeCount } }`;
  await client.mutate({ mutation, variables: { id: newest().id } });
  return newest().likeCount;
}

async function savedAfterRemoval(client) {
  const query = gql`{ me { id locations { id } } }`;
  await client.mutate({ mutation: gql`mutation { saveLocation(locationId: "harbour") { id } }` });
  await client.query({ query });
  await client.mutate({ mutation: gql`mutation { removeLocation(locationId: "harbour") { id locations { id } } }` });
  return client.readQuery({ query }).me.locations;
}

async function afterANewReading(client) {
  const live = client.subscribe({ query: gql`subscription { conditions(locationId: "harbour") { temperature } }` });
  const received = firstValueFrom(live.pipe(filter(({ data }) => data.conditions.temperature === 9)));
  const headers = { authorization: `Bearer ${key}` };
  await fetch(new URL("/v1/telemetry", uri), { method: "POST", headers, body: '{"temperature": 9}' });
  await received;
  const options = { query: locationQuery("current { time temperature }"), fetchPolicy: "network-only" };
  while ((await client.query(options)).data.location.current.temperature !== 9);
  return { stalePressure: client.readQuery({ query: locationQuery("current { time pressure }") }) };
}

const results = {
  possibleTypes: cacheSettings.possibleTypes,
  documented: await withCache(documented),
  likes: await likesInTheList(documented),
  saved: await savedAfterRemoval(documented),
  warnings: [...warnings],
  unconfigured: await withCache(new ApolloClient({ link: documented.link, cache: new InMemoryCache() })),
  ...(await afterANewReading(documented)),
};
process.stdout.write(JSON.stringify(results), () => process.exit());
