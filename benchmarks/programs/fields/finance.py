"""Finance."""

import math

import numpy as np

from benchmarks.programs.program import Program


def american_put(spot, strike, rate, volatility, years, steps):
    """The binomial tree of Cox, Ross and Rubinstein."""
    dt = years / steps
    up = math.exp(volatility * math.sqrt(dt))
    discount = math.exp(-rate * dt)
    p = (1 / discount - 1 / up) / (up - 1 / up)
    assert 0 < p < 1, "the tree allows arbitrage"
    prices = spot * up ** np.arange(-steps, steps + 1, 2)
    values = np.maximum(strike - prices, 0.0)
    for _ in range(steps):
        prices = prices[:-1] * up
        held = discount * (p * values[1:] + (1 - p) * values[:-1])
        values = np.maximum(held, strike - prices)
    return values[0]


def normal_cdf(x):
    return (1 + math.erf(x / math.sqrt(2))) / 2


def call_and_vega(spot, strike, years, rate, volatility):
    spread = volatility * math.sqrt(years)
    d1 = (math.log(spot / strike) + rate * years) / spread + spread / 2
    price = spot * normal_cdf(d1) - strike * math.exp(-rate * years) * normal_cdf(d1 - spread)
    return price, spot * math.sqrt(years / (2 * math.pi)) * math.exp(-d1 * d1 / 2)


def invert_price(quote, spot, strike, years, rate):
    if not 0 < quote < spot:
        return math.nan
    volatility = 0.5
    for _ in range(40):
        price, vega = call_and_vega(spot, strike, years, rate, volatility)
        if abs(price - quote) < 1e-10:
            return volatility
        volatility -= (price - quote) / vega
    return math.nan


def implied_volatilities(quotes, strikes, maturities, spot, rate):
    """Inverts the formula of Black and Scholes by Newton's method. A senseless quote gives NaN."""
    result = np.empty(len(quotes))
    for i, (quote, strike, years) in enumerate(zip(quotes, strikes, maturities)):
        result[i] = invert_price(quote, spot, strike, years, rate)
    return result


def quote_inputs(rng):
    n = 20_000
    strikes, maturities = rng.uniform(85, 115, n), rng.uniform(0.5, 2, n)
    terms = zip(strikes, maturities, rng.uniform(0.2, 0.6, n))
    quotes = np.array([call_and_vega(100.0, k, t, 0.02, v)[0] for k, t, v in terms])
    quotes[::101] = -1.0
    return quotes, strikes, maturities, 100.0, 0.02


PROGRAMS = [
    Program(
        american_put,
        "f64, f64, f64, f64, f64, i64",
        lambda rng: (float(rng.uniform(90, 110)), 100.0, 0.05, 0.3, 1.0, 2500),
        fault=((100.0, 100.0, 0.5, 0.01, 1.0, 2), AssertionError),
    ),
    Program(implied_volatilities, "f64[n], f64[n], f64[n], f64, f64", quote_inputs),
]
