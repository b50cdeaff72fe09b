version: v2
lint:
  use: [STANDARD]
  except:
    # Methods share requests and replies, and an omitted layout or device has a meaning.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - ENUM_ZERO_VALUE_SUFFIX
    - SERVICE_SUFFIX
breaking:
  use: [FILE]
