"""Tokens into dollars, by the prices that genai-prices ships with and the file that overrides them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import ROUND_DOWN, Decimal
from typing import Any

from genai_prices import Usage
from genai_prices.data import providers
from genai_prices.data_snapshot import find_provider_by_id
from genai_prices.types import ModelInfo, ModelPrice, Provider, TieredPrices

from kuiper_client.errors import BadUsage
from kuiper_client.proxy.calls import Call, objects
from kuiper_client.proxy.endpoints import Endpoint
from kuiper_client.proxy.price_file import read_prices
from kuiper_client.proxy.settings import Settings
from kuiper_client.proxy.worst_case import WorstCase, worst_case

_NANO = Decimal("1e-9")
_BY_ID = {provider.id: provider for provider in providers}


@dataclass(frozen=True)
class Quote:
    call: Call
    model: ModelInfo
    # Some prices follow the date or the hour. A call keeps those of its start.
    at: datetime
    estimate: Decimal


class Prices:
    def __init__(self, settings: Settings) -> None:
        self._overrides = read_prices(settings.prices) if settings.prices else {}
        self._provider = _provider(settings)

    def quote(self, call: Call) -> Quote | None:
        """None for a model with no price."""
        model = self._find(call.model, call.endpoint)
        if model is None:
            return None
        at, worst = datetime.now(UTC), worst_case(call, model.context_window)
        # A provider may serve a request for another tier at the standard one.
        offers = (model.get_prices(at), model.get_prices(at, _service(call.body)))
        return Quote(call, model, at, _rounded(max(_dearest(worst, offer) for offer in offers)))

    def cost(self, quote: Quote, answer: dict[str, Any] | None) -> Decimal | None:
        """None unless the answer has usage that makes sense."""
        if not answer or not isinstance(answer.get("usage"), dict):
            return None
        # Anthropic leaves these steps out of an answer's totals.
        steps = [
            {"model": step.get("model"), "usage": step}
            for step in objects(answer["usage"].get("iterations"))
            if step.get("type") in ("compaction", "advisor_message")
        ]
        try:
            usages = [(part, self._usage(quote.call.endpoint, part)) for part in (answer, *steps)]
            # Servers that don't count tokens report zeros.
            if not any(usage.input_tokens or usage.output_tokens for _, usage in usages):
                return None
            prices = (self._price(quote, part).calc_price(usage)["total_price"] for part, usage in usages)
            return _rounded(sum(prices, Decimal(0)))
        except (ValueError, TypeError, ArithmeticError):
            return None

    def _find(self, name: str, endpoint: Endpoint) -> ModelInfo | None:
        name = name.lower()
        if name in self._overrides:
            return self._overrides[name]
        makers = (maker for maker in providers if maker.model_match and maker.model_match.is_match(name))
        for provider in [self._provider] if self._provider else [_BY_ID[endpoint.provider], *makers]:
            if model := provider.find_model(name, all_providers=providers):
                listed = vars(model.get_prices(datetime.now(UTC)))
                # No prices at all means free. Prices by the minute or the page can't be estimated.
                return model if "input_mtok" in listed or not listed else None
        return None

    def _price(self, quote: Quote, answer: dict[str, Any]) -> ModelPrice:
        """That of the model and tier that answered, unless the file prices the model that was asked for."""
        model, answered = quote.model, answer.get("model")
        if isinstance(answered, str) and quote.call.model.lower() not in self._overrides:
            model = self._find(answered, quote.call.endpoint) or model
        service = _service(quote.call.body) | _service(answer) | _service(answer["usage"])
        return model.get_prices(quote.at, service)

    def _usage(self, endpoint: Endpoint, answer: dict[str, Any]) -> Usage:
        reader = _BY_ID[endpoint.provider]
        # Providers that copy Chat Completions each count cached and reasoning tokens in their own way.
        own = self._provider.extractors if self._provider and endpoint.flavor == "chat" else None
        if self._provider and any(extractor.api_flavor == "chat" for extractor in own or ()):
            reader = self._provider
        _, usage = reader.extract_usage(answer, api_flavor=endpoint.flavor)
        kinds = [item.get("type") for item in objects(answer.get("output"))]
        return usage + Usage(
            web_searches=kinds.count("web_search_call"), storage_searches=kinds.count("file_search_call")
        )


def _provider(settings: Settings) -> Provider | None:
    if settings.provider is None:
        return next((each for each in providers if re.match(each.api_pattern, settings.upstream)), None)
    if found := find_provider_by_id(providers, settings.provider):
        return found
    raise BadUsage(f"There are no prices for {settings.provider!r}. The providers are {', '.join(_BY_ID)}.")


def _service(fields: dict[str, Any]) -> dict[str, str]:
    return {name: fields[name] for name in ("service_tier", "speed") if isinstance(fields.get(name), str)}


def _dearest(worst: WorstCase, offer: ModelPrice) -> Decimal:
    """Every token at the highest rate that one of its direction could have."""
    rates = {
        name: _highest(price, worst.input_tokens)
        for name, price in vars(offer).items()
        if price is not None
        and (worst.has_audio or "audio" not in name)
        and (worst.writes_cache or "write" not in name)
    }

    def rate(prefixes: tuple[str, ...], unit: str) -> Decimal:
        matching = (rates[name] for name in rates if name.startswith(prefixes) and name.endswith(unit))
        return max(matching, default=Decimal(0))

    tokens = worst.input_tokens * rate(("input", "cache"), "mtok")
    tokens += worst.output_tokens * rate(("output",), "mtok")
    fees = worst.searches * rate(("web", "storage"), "kcount") + rate(("requests",), "kcount")
    return tokens / 1_000_000 + fees / 1_000


def _highest(price: Decimal | TieredPrices, input_tokens: int) -> Decimal:
    if isinstance(price, Decimal):
        return price
    return max([price.base, *(tier.price for tier in price.tiers if input_tokens > tier.start)])


def _rounded(dollars: Decimal) -> Decimal:
    return dollars.quantize(_NANO, ROUND_DOWN)
