"""Focus: groups gaps into incidents, decides which page, and tells people. Start at `core`.

Each layer imports only those below it:

    web/        the HTTP API and the dashboard
    io/         the worker that feeds the log to the core and stores its output
    core        the state machine: log entries in, publications out
    tracking/   everything that changes an incident: gaps, time passing, operators' actions
    history/    the hash-chained record of which series were grouped with which
    notify/     messages on `incidents.>`, the outbox, and the receivers of alerts
    views, log  the public JSON of an incident; the entries of the log
    actions/    operators' actions, and the standing rules that they create
    council/    the diagnosis of an incident
    paging/     the rule that decides whether an incident pages
    incidents/  an incident as data, its store, and its story
"""
