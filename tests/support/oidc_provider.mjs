// A real OpenID provider on a free port, with two clients: `barograph` signs users in,
// and `app` gets bearer tokens for the API.
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [redirect, secret, audience] = process.argv.slice(1);
const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [
      { client_id: "barograph", client_secret: secret, redirect_uris: [redirect] },
      { client_id: "app", token_endpoint_auth_method: "none", redirect_uris: [redirect] },
    ],
    pkce: { required: () => true },
    claims: { profile: ["name"], email: ["email", "email_verified"] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, name: `${sub} Åberg`, email: `${sub}@example.org`, email_verified: sub !== "eve" }),
    }),
    features: {
      resourceIndicators: {
        defaultResource: (_, client) => (client.clientId === "app" ? audience : undefined),
        useGrantedResource: () => true,
        getResourceServerInfo: () => ({ scope: "weather admin", audience, accessTokenFormat: "jwt" }),
      },
    },
  });
  server.on("request", provider.callback());
  console.log(`ready ${issuer}`);
});
// Exit when stdin closes, so that the provider stops even if the test run is killed.
process.stdin.on("end", () => process.exit()).resume();
