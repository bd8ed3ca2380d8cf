"""Everything that changes an organisation. Each takes the open books and who is acting:

    writer.write(actor.org_id, lambda books: budgets.delete(books, actor, budget_id))

Callers have checked the form of each argument (types, lengths, ranges); operations check what it means.
"""
