"""The fields of a sightings table, and the usual names of their columns."""

from footpath.shared.reading.header import Fields, chosen_in
from footpath.shared.reading.layouts import LAYOUTS
from footpath.shared.reading.names import (
    ACCOUNT_NAMES,
    DEVICE_NAMES,
    EMAIL_NAMES,
    PHONE_NAMES,
    SENSOR_NAMES,
)
from footpath.shared.schemas.settings import Columns

# Names that say that a time is when something began.
START_NAMES = (
    "start start_time started_at entry_time session_start session_start_time connect connect_time "
    "connected_at connected association_time assoc_time login_time time_in"
)
_NAMES = {
    "device": DEVICE_NAMES,
    "sensor": f"{SENSOR_NAMES} place location room store",
    "time": "time timestamp datetime ts time_epoch frame.time_epoch epoch unix_time seen_time "
    f"seen_at seen_epoch event_time time_ms timestamp_ms {START_NAMES} first_seen frame.time "
    "frame.time_utc date",
    "rssi": "rssi rssi_dbm signal signal_dbm signal_strength dbm rss radiotap.dbm_antsignal "
    "wlan_radio.signal_dbm ppi.80211-common.dbm.antsignal",
    "randomized": "randomized randomised random is_random is_randomized random_mac",
    "granted": "granted access_granted is_granted",
    "end": "end end_time ended_at finished_at exit_time last_seen stop stop_time session_end "
    "session_end_time disconnect disconnect_time disconnected_at disconnected "
    "disassociation_time logout_time time_out finish finish_time until left_at departure "
    "departure_time fin bis ende",
    "dwell": "dwell dwell_seconds dwell_s dwell_time duration duration_seconds duration_s "
    "session_duration session_time session_length connection_duration connected_time "
    "duration_sec duration_ms duration_min duration_minutes dwell_ms dwell_min dwell_minutes "
    "time_connected time_online online_time connection_time time_spent minutes "
    "durée duree dauer duración duracion durata",
    "login": f"{ACCOUNT_NAMES} {EMAIL_NAMES} {PHONE_NAMES}",
    # The rest of a time that is written in several columns.
    "date": "date day start_date",
    "end_date": "end_date stop_date",
    "timezone": "timezone tz utc_offset",
}
# A date with a time of day other than midnight, or a Unix time.
_MOMENT = r"\d[-/.]\d.*(?:[1-9]:\d\d|[1-9]0:\d\d|:[1-9]\d|:0[1-9])|^1\d{9}"


def sighting_fields(columns: Columns) -> Fields:
    chosen = chosen_in(columns, _NAMES.keys() - {"timezone"})
    return Fields(
        _NAMES, ("device", "time"), "columns", chosen, layouts=LAYOUTS, telling_cell=_MOMENT
    )
