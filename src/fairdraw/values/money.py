"""Money as exact decimals. It is written as text everywhere, since a float cannot hold 0.10."""

import re
from decimal import Decimal

from fairdraw.values.text import narrow, shown

PLACES_DEFAULT = 2
WHOLE_DIGITS_MAX = 15

# ISO 4217's currencies, by the decimal places of their smallest unit.
_CURRENCIES = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    2: """AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BMD BND BOB BOV BRL BSD BTN BWP BYN BZD CAD CDF
          CHE CHF CHW CNY COP COU CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GTQ GYD
          HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT LAK LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT
          MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR
          SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USD USN UYU
          UZS VED VES WST XCD XCG YER ZAR ZMW ZWG""",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
_PLACES = {currency: places for places, names in _CURRENCIES.items() for currency in names.split()}
_OTHER_NAMES = {"RMB": "CNY", "EURO": "EUR", "€": "EUR", "£": "GBP"}

_DECIMAL = re.compile(rf"[0-9]{{1,{WHOLE_DIGITS_MAX}}}(?:\.[0-9]{{1,12}})?")
_DECIMAL_COMMA = re.compile(r"[0-9]+,[0-9]{1,2}")  # with three digits it may group thousands


def parse_currency(value: object) -> str:
    name = narrow(value).upper() if isinstance(value, str) else ""
    if name in _PLACES:
        return name
    example = _OTHER_NAMES.get(name, "EUR")
    raise ValueError(f'{shown(value)} is not a currency; write its ISO 4217 code, such as "{example}"')


def parse_decimal(value: object) -> Decimal:
    """A number of zero or more, from text or a Decimal. Raises ValueError with the remedy."""
    if isinstance(value, Decimal):
        value = f"{value:f}"
    if not isinstance(value, str):
        raise ValueError(
            f'{shown(value)} is not text; write a decimal in quotes, such as "10.00", to keep it exact'
        )
    text = narrow(value)
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    if not _DECIMAL.fullmatch(text):
        raise ValueError(
            f"{shown(value)} is not a plain decimal of up to {WHOLE_DIGITS_MAX} whole digits; write one such as "
            '"1250.00", with no sign, currency or thousands separator'
        )
    return Decimal(text)


def places_of(currency: str | None) -> int:
    return _PLACES.get(currency or "", PLACES_DEFAULT)


def in_units_of(currency: str | None, amount: Decimal) -> Decimal:
    """The amount with the currency's decimal places. Raises ValueError if that would change it."""
    unit = Decimal(1).scaleb(-places_of(currency))
    exact = amount.quantize(unit)
    if exact != amount:
        whose = (
            f"the smallest unit of {currency}" if currency else "the smallest unit where no currency is named"
        )
        raise ValueError(f'"{amount:f}" is finer than {unit:f}, {whose}; round it')
    return exact
