"""Decides which incidents reach a person: those whose evidence reaches the threshold.

- `pager`: the entry point, which joins the others
- `observer`: what is known of a member, as plain numbers
- `evidence`: how unlikely an incident is by chance, with the fitted `weights`
- `precedents`, `verdicts`: what each series has done before, and what operators made of it
- `budget`: the threshold at which chance pages no more often than the settings allow
- `doubts`: a count that holds doubtful pages to the budget, where that threshold does not
- `why`: the decision in words
"""
