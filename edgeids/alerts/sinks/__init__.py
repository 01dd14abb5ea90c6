"""Delivering alerts.

dispatcher ──► courier ──► backlog ──► sink
never waits    threads     memory or   standard output, file, syslog, webhook, notify
                           disk spool
"""
