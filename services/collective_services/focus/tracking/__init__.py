"""Everything that changes an incident.

`tracker` applies gaps and departure events, `grouping` chooses a series' incident, and
`action_handler` applies operators' actions. Each then calls `lifecycle`, which pages or closes it.
`members` holds the tracker's rules for one series.
`dispatch` turns pages into alerts, one for each storm that `bursts` finds.
"""
