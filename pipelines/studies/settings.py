"""The settings of the three table studies. They become command options and Prefect forms."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator


def _split_at_commas(value: Any) -> Any:
    """Take "a,b" as two items, as it is typed on a command line."""
    items = value if isinstance(value, list | tuple) else [value]
    parts = (part.strip() for item in items for part in str(item).replace("，", ",").split(","))
    return tuple(part for part in parts if part)


_Lower = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Names = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]
Levels = Annotated[tuple[float, ...], BeforeValidator(_split_at_commas)]


class TableSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    encoding: str | None = Field(
        None, description="Encoding of a text file, such as gb18030. The default is UTF-8."
    )
    sheet: str | None = Field(None, description="Read only this sheet of a workbook.")
    names: Names = Field(
        (), description="Names for all columns of a file that has no header, as a,b,c."
    )
    seed: int = Field(89, ge=0, lt=2**31, description="Seed of every random choice.")


class SettlementSettings(TableSettings):
    date: str | None = Field(
        None, description="Column of dates or elapsed days, by name or by number from 1."
    )
    target: Names = Field(
        (), description="Column of cumulative settlement, or one column per point, as a,b,c."
    )
    group: str | None = Field(None, description="Column that names each reading's point.")
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _Lower] = Field(
        None, description="Order of day, month and year, where the dates leave it open."
    )
    unit: Annotated[Literal["mm", "cm", "m"] | None, _Lower] = Field(
        None, description="Unit of the readings. The default is the header's, or else mm."
    )
    horizon: int = Field(5, ge=1, le=30, description="Readings to forecast ahead.")
    forecaster: Annotated[
        Literal["pooled", "persistence", "damped_trend", "grey"] | None, _Lower
    ] = Field(None, description="Forecast with this model. The default chooses one by past errors.")
    alarm: float | None = Field(
        None, description="Alarm level in mm. It applies to settlement and heave alike."
    )
    alarm_rate: float | None = Field(
        None, description="Alarm rate in mm/day. It applies to settlement and heave alike."
    )
    final_from: str | None = Field(
        None,
        description="Date or day from which the load is constant, for the final settlement. "
        "The default is the middle of each record.",
    )
    show: str | None = Field(
        None, description="The point to show in detail. The default is the one that moved most."
    )
    train: int = Field(
        15, ge=8, le=200, description="Readings that the paper's models and first backtest get."
    )
    check: int = Field(15, ge=1, le=200, description="Readings checked in the paper's test.")
    stride: int = Field(10, ge=1, description="Readings between the origins of the backtest.")
    limit: float = Field(0.6, gt=0, description="Limit on the RMS error in mm (GB 50911-2013).")
    hidden: Annotated[Literal["units", "layers"], _Lower] = Field(
        "units", description="BP network: one hidden layer of five units, or five such layers."
    )
    lags: int = Field(3, ge=1, le=6, description="Past readings that the BP network sees.")
    learners: int = Field(10, ge=1, le=50, description="Networks in BP-AdaBoost.")
    runs: int = Field(10, ge=1, le=100, description="Seeds tried in the paper's test.")

    @field_validator("alarm", "alarm_rate")
    @classmethod
    def _size(cls, value: float | None) -> float | None:
        if value == 0:
            raise ValueError("an alarm cannot be 0")
        return value and abs(value)


class CaseSettings(TableSettings):
    target: str | None = Field(None, description="Column to predict, by name or number from 1.")
    features: Names = Field(
        (),
        description="Columns to predict from, as a,b,c. The default is the paper's if the table "
        "has them all, or else every numeric column that is no row number and has few gaps.",
    )
    group: str | None = Field(
        None,
        description="Column of mines or earthquakes, which validation holds out whole. "
        "It is found by name; 'none' turns that off.",
    )
    model: str | None = Field(
        None,
        description="A saved model.skops: predict the table's rows with it, and train nothing.",
    )


class PillarsSettings(CaseSettings):
    classifier: Annotated[str | None, _Lower] = Field(
        None,
        description="Save this model and not the recommended one: plain_forest, forest, knn, svm, "
        "lda, mlp or logistic, or one of the last six after stacking_.",
    )
    folds: int = Field(5, ge=2, le=20, description="Folds of the nested validation.")
    repeats: int = Field(3, ge=1, le=20, description="Repeats of the nested validation.")
    draws: int = Field(4, ge=1, le=200, description="Settings tried per model by random search.")


class LiquefactionSettings(CaseSettings):
    log_target: bool = Field(False, description="Model the logarithm of the target.")
    log: Names = Field((), description="Features to take the logarithm of, as a,b,c.")
    terms: Annotated[Literal["auto", "plain", "youd"], _Lower] = Field(
        "auto",
        description="youd: the log target and terms of Youd's lateral-spread regression. "
        "auto: those if the table has their columns and no features are chosen.",
    )
    grades: Levels = Field(
        (), description="Thresholds of your damage grades, in the target's unit, as 0.05,0.2."
    )
    folds: int = Field(10, ge=2, le=50, description="Folds of the cross-validation.")
    splits: int = Field(10, ge=1, le=500, description="Random 2:1 splits for Monte Carlo.")
