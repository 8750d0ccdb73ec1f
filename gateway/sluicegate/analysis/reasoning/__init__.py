"""Is there a request that these policies match and those do not? `diff` and `check` are built on this question.

There are endlessly many clients, so they are taken a kind at a time. A *generic* client has only what some criteria
demand, with a *mark* for each window of text that they leave open. Criteria can only be met by having things, so what
the engine says a generic client meets, every client of its kind meets. For one such client each pattern is a regular
language, and an automaton finds a name that lies in some languages and not in others, or shows that there is none.

Every shortcut errs towards "there may be such a request". That answer is then made into a real request and put to the
engine. So there are three answers: a proof that there is none, an example that the engine confirms, or undecided.
"""
