"""GraphQL subscriptions, independent of the client's transport.

Clients with the same subscription share one upstream (a subscription to the subgraph), which resumes from a
cursor after an outage. Quotas limit what each caller holds open, and a subscription ends when its token
becomes invalid.
"""
