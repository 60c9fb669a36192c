name: resight

services:
  resight:
    # The first start creates an admin key: docker compose exec resight cat /data/first.key
    build: .
    ports:
      # Loopback only: without TLS in front, keys and pictures would travel in the clear.
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/data
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
