from django import forms

from core.validators import MAX_NAME_LENGTH
from dashboard.forms import EngineForm, NameField, ReasonField


class PartyForm(forms.Form):
    name = NameField(required=False, max_length=MAX_NAME_LENGTH)
    tax_id = NameField(label="Tax id", required=False, max_length=MAX_NAME_LENGTH)
    address = ReasonField(required=False, widget=forms.Textarea({"rows": 4}))


class BillToForm(EngineForm, PartyForm):
    pass
