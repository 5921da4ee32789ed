const url = location.pathname;
const pageParameters = new URLSearchParams(location.search);

function fetcher(request, { headers = {}, documentAST } = {}) {
  const operation = documentAST && GraphiQL.GraphQL.getOperationAST(documentAST, request.operationName);
  if (operation?.operation === "subscription") {
    const client = graphqlSse.createClient({ url, headers });
    return { subscribe: (sink) => ({ unsubscribe: client.subscribe(request, sink) }) };
  }
  return fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", accept: "application/graphql-response+json", ...headers },
    body: JSON.stringify(request),
  }).then((response) => response.json());
}

ReactDOM.createRoot(document.getElementById("graphiql")).render(
  React.createElement(GraphiQL, {
    fetcher,
    query: pageParameters.get("query") ?? undefined,
    variables: pageParameters.get("variables") ?? undefined,
  }),
);
