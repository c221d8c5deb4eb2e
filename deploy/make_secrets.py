"""Print new secrets for docker-compose.yml. `make up` keeps them in deploy/secrets.env."""

from secrets import token_hex

redis, postgres = token_hex(16), token_hex(16)
print(f"""\
FOOTPATH_SECRET={token_hex(32)}
FOOTPATH_BROKER_URL=redis://:{redis}@redis:6379/0
FOOTPATH_DATABASE_URL=postgresql://footpath:{postgres}@postgres:5432/footpath
AWS_ACCESS_KEY_ID={token_hex(10)}
AWS_SECRET_ACCESS_KEY={token_hex(20)}
REDISCLI_AUTH={redis}
POSTGRES_PASSWORD={postgres}""")
