"""The usual names of columns that several kinds of file have. The most telling name is first."""

# These can only mean the visitor's device. A plain `mac` may be the access point's.
CLIENT_NAMES = (
    "client_mac client_mac_address station_mac sta_mac src_mac source_mac user_mac "
    "user_mac_address calling_station_id wlan.sa wlan.ta"
)
DEVICE_NAMES = (
    f"device device_id device_mac mac mac_address mac_addr {CLIENT_NAMES} hashed_mac mac_hash "
    "wifi_id badge badge_id card_id prox_id tag tag_id transmitter_id client client_id station src "
    "device_mac_address adresse_mac mac_adresse direccion_mac dirección_mac indirizzo_mac"
)
SENSOR_NAMES = (
    "sensor sensor_id sensor_name sensor_mac ap ap_id ap_name ap_mac access_point receiver "
    "receiver_id reader reader_id scanner scanner_id gate gate_id zone zone_id zone_name area "
    "ap_mac_address access_point_name access_point_mac called_station_id reader_name gateway "
    "gateway_id gateway_mac door door_name"
)
EMAIL_NAMES = "email email_address mail user_email courriel adresse_email email_adresse correo"
PHONE_NAMES = (
    "phone phone_number mobile mobile_number mobile_phone cell_phone telephone msisdn sms "
    "téléphone telefon teléfono"
)
ACCOUNT_NAMES = "login login_name username client_username wifi_login wifi_username"
