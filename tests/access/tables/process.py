"""Expected access to the HTTP routes that belong to no subgraph. `../table.py` explains the columns."""

# No identity provider is configured here, so signing in always fails. An access token is never accepted in
# place of a client secret or the internal token.
ROUTES = """
GET   /                    200 200 200 200 200
GET   /console/main.js     200 200 200 200 200
GET   /console/stored-weather.json 200 200 200 200 200
GET   /demo                404 404 404 404 404
POST  /demo/token          404 404 404 404 404
POST  /demo/storm          404 404 404 404 404
GET   /healthz             200 200 200 200 200
GET   /readyz              200 200 200 200 200
GET   /metrics             200 200 200 200 200
GET   /openapi.json        200 200 200 200 200
POST  /oauth/token         400 400 400 400 400
GET   /auth/login          404 404 404 404 404
GET   /auth/callback       404 404 404 404 404
POST  /auth/logout         303 303 303 303 303
POST  /graphql             200 200 200 200 200  {"query": "{ __typename }"}
POST  /subgraphs/alert     401 401 401 401 401  {"query": "{ __typename }"}
POST  /subgraphs/history   401 401 401 401 401  {"query": "{ __typename }"}
POST  /subgraphs/location  401 401 401 401 401  {"query": "{ __typename }"}
POST  /subgraphs/station   401 401 401 401 401  {"query": "{ __typename }"}
POST  /subgraphs/user      401 401 401 401 401  {"query": "{ __typename }"}
"""
