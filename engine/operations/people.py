"""Memberships, invitations and personal tokens."""

from datetime import timedelta

from accounts.actors import Actor, Power
from accounts.models import Membership, PersonalToken, Role, User
from core.ids import hash_secret, new_secret
from core.refusals import AlreadyExists, Forbidden, NotFound
from engine.books import Books

INVITATION_LIFETIME = timedelta(days=14)


def invite(books: Books, actor: Actor, *, email: str, role: str) -> tuple[Membership, str]:
    """The membership, and the secret of its invitation link. Inviting again renews one that has expired."""
    if actor.role not in Power.OPERATE.roles:
        actor.require(Power.MANAGE)
    if role == Role.OWNER and actor.role == Role.ADMIN:
        raise Forbidden("Only an owner may make somebody an owner.")
    # In the same role only, or an admin could take over an owner's place.
    expired = books.rows.find(
        Membership.of(books.org.id).filter(
            email=email.lower(), role=role, invitation_expires_at__lte=books.now
        )
    )
    membership = expired[0] if expired else _add(books, email, role)
    secret = new_secret("inv")
    membership.invitation_hash = hash_secret(secret)
    membership.invitation_expires_at = books.now + INVITATION_LIFETIME
    books.rows.save(membership)
    books.log("member.invited", actor, email=membership.email, role=role)
    return membership, secret


def add_founder(books: Books, user: User) -> Membership:
    membership = _add(books, user.email, Role.OWNER)
    membership.user = user
    books.log("member.joined", Actor.for_person(membership), email=membership.email, role=membership.role)
    return membership


def accept_invitation(books: Books, user: User, secret: str) -> Membership:
    invited = Membership.of(books.org.id).filter(
        invitation_hash=hash_secret(secret), invitation_expires_at__gt=books.now
    )
    for membership in books.rows.find(invited):
        if membership.email != user.email.lower():
            raise Forbidden(f"This invitation is for {membership.email}. Log in with that address.")
        membership.user = user
        membership.invitation_hash, membership.invitation_expires_at = "", None
        books.rows.save(membership)
        books.log("member.joined", Actor.for_person(membership), email=membership.email, role=membership.role)
        return membership
    raise NotFound("This invitation has been used or has expired. Ask for a new one.")


def create_token(
    books: Books, actor: Actor, *, name: str, membership_id: str = ""
) -> tuple[PersonalToken, str]:
    """A person's own token; the operator names whose it is."""
    actor.require(Power.OPERATE if membership_id else Power.TAKE_PART)
    membership = books.rows.get(Membership, membership_id or actor.id)
    if membership is None:
        raise NotFound.of("member")
    secret = new_secret("kt")
    token = PersonalToken(
        id=books.new_id("tok"),
        membership_id=membership.id,
        name=name,
        secret_hash=hash_secret(secret),
        created_at=books.now,
    )
    books.log("token.created", actor, name=name, email=membership.email)
    return books.rows.add(token), secret


def delete_token(books: Books, actor: Actor, token_id: str) -> None:
    token = books.rows.get(PersonalToken, token_id)
    if token is None or token.membership_id != actor.id:
        raise NotFound.of("token")
    books.rows.delete(token)
    books.log("token.deleted", actor, name=token.name)


def _add(books: Books, email: str, role: str) -> Membership:
    email = email.lower()
    if books.rows.find(Membership.of(books.org.id).filter(email=email)):
        raise AlreadyExists(f"{email} is already a member, or is invited.")
    return books.rows.add(Membership(id=books.new_id("mem"), email=email, role=role, created_at=books.now))
