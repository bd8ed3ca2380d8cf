"""What the pages' forms share: fields that read what people type, and handing a form to the engine."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from django import forms

from core.money import to_nanos
from core.refusals import AlreadyExists, InvalidRequest
from core.validators import MAX_REASON_LENGTH, time_zones, validate_name, validate_prose
from dashboard.access import Visit
from engine.books import Books
from kuiper_client.amounts import parse_amount, parse_count, parse_percentages

Result = TypeVar("Result")

# Far more than any amount or list of percentages needs.
MAX_TYPED_LENGTH = 600


class ParsedField(forms.Field):
    """Text for one of the parsers that the CLI uses too."""

    def parse(self, typed: str) -> Any:
        raise NotImplementedError

    def to_python(self, value: str | None) -> Any:
        if len(value or "") > MAX_TYPED_LENGTH:
            raise forms.ValidationError(f"Use at most {MAX_TYPED_LENGTH} characters.")
        try:
            return self.parse(value or "")
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class AmountField(ParsedField):
    """Cleans to nano-dollars."""

    widget = forms.TextInput({"inputmode": "decimal", "placeholder": "$200"})
    default_error_messages = {"required": "Enter an amount in US dollars."}

    def parse(self, typed: str) -> int | None:
        return to_nanos(parse_amount(typed)) if typed.strip() else None


class CountField(ParsedField):
    widget = forms.TextInput({"inputmode": "numeric"})
    default_error_messages = {"required": "Enter a number."}

    def parse(self, typed: str) -> int | None:
        return parse_count(typed) if typed.strip() else None


class PercentagesField(ParsedField):
    def parse(self, typed: str) -> list[int]:
        return parse_percentages(typed)


class TimeZoneField(ParsedField):
    # Empty for UTC, since a browser suggests only what matches the text that is there.
    widget = forms.TextInput({"list": "zones", "placeholder": "UTC", "spellcheck": "false"})

    def parse(self, typed: str) -> str:
        spelling = "_".join(typed.lower().split()) or "utc"
        if zone := time_zones().get(spelling):
            return zone
        near = [zone for name, zone in time_zones().items() if name.endswith(f"/{spelling}")]
        # Etc/GMT+1 is an hour behind UTC, which is not what somebody who types GMT+1 means.
        if near := [zone for zone in near if not zone.startswith("Etc/")]:
            raise ValueError(f"Give the zone's whole name: {' or '.join(near)}.")
        raise ValueError("Choose an IANA time zone from the list, such as UTC or America/New_York.")


class NameField(forms.CharField):
    default_validators = [validate_name]
    default_error_messages = {"required": "Enter a name."}


class ReasonField(forms.CharField):
    default_validators = [validate_prose]
    default_error_messages = {"required": "Give a reason."}

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_REASON_LENGTH, **options)

    def to_python(self, value: str | None) -> str | None:
        # A browser counts a line break as one character, and sends two.
        return super().to_python(value and value.replace("\r\n", "\n"))


class EngineForm(forms.Form):
    """A form whose last word is the engine's. Its refusals are shown beside the fields that they concern."""

    # The engine's names for fields, where the form's differ.
    renamed: ClassVar[dict[str, str]] = {}
    # The field to blame when the thing exists already.
    identifying_field: ClassVar[str | None] = None

    def __init__(self, visit: Visit, **options: Any) -> None:
        super().__init__(visit.request.POST if visit.posted else None, label_suffix="", **options)
        self.visit = visit

    def submit(self, operation: Callable[[Books], Result]) -> Result | None:
        """None unless the form was posted and accepted."""
        result = self._attempt(operation) if self.is_valid() else None
        first = next((name for name in self.fields if name in self.errors), next(iter(self.fields)))
        self.fields[first].widget.attrs["autofocus"] = True
        return result

    def _attempt(self, operation: Callable[[Books], Result]) -> Result | None:
        try:
            return self.visit.write(operation)
        except InvalidRequest as refusal:
            for name, fault in refusal.errors.items():
                field = self.renamed.get(name, name)
                self.add_error(field if field in self.fields else None, fault)
        except AlreadyExists as refusal:
            self.add_error(self.identifying_field, refusal.detail)
        return None


class ListFilter(forms.Form):
    """A list's query string."""

    cursor = forms.SlugField(required=False, max_length=64)

    def checked(self) -> dict[str, Any]:
        if not self.is_valid():
            raise InvalidRequest({name: str(faults[0]) for name, faults in self.errors.items()})
        return self.cleaned_data
