"""Administration of an installation: opening and migrating its data, backups, access tokens, partners'
operations, retractions and schema checks. The commands in `barograph.cli` call these modules.
"""
