"""People on the staff, for tests."""

PASSWORD = "tea with two sugars"


def token_of(link):
    return link.partition("#token=")[2]


def hire(app, email="ann@example.com", role="support", name="Ann Lee", **limit):
    """Invite someone, and let them use their link. Returns their first session."""
    invitation = app.staff.invite(email, role, **limit)
    return app.accounts.join(token_of(invitation.link), name, PASSWORD)
