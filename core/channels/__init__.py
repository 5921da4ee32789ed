"""Channels: the chat services, push services and e-mail addresses at which people read their alerts.

`urls` parses the URL that describes a channel, and `email_links` signs the links in e-mails.
"""
