"""The most that one request may ask for. All are set well above real use."""

MAX_IMAGES = 512
MAX_PROBE_CROPS = 32
MAX_LIMIT = 1000
MAX_NAME_LENGTH = 200
MAX_KEY_LENGTH = 1000
MAX_FORM_FIELDS = 8 * MAX_IMAGES
MAX_FIELD_BYTES = 4 * MAX_KEY_LENGTH
