-- Answers one BudgetClaim with {ticket, room, next, booked}.
-- Times are milliseconds on the service's clock, as the client estimates it.
--
-- KEYS[1], the bucket:  limit; hold, the end of a 429's wait; last, the latest turn
-- KEYS[2], this window: sent; booked, turns not yet kept; probeAt;
--                       seenAt, seenTicket and seenRemaining, the latest reading;
--                       baseAt and baseOthers, from the first reading
-- KEYS[3], the next window: booked
--
-- A turn is only a time to come back. Budget is spent when a ticket is given, so a
-- process that dies leaves nothing behind but one idle turn.

local MINUTE, HORIZON, TTL = 60000, 125000, 180000
local now, ownLimit, reserve = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local reportOnly, skipQueue, turn = ARGV[4] == '1', ARGV[5] == '1', tonumber(ARGV[6])
local seenAt, seenTicket, seenRemaining = tonumber(ARGV[7]), tonumber(ARGV[8]), tonumber(ARGV[9])
local holdUntil = tonumber(ARGV[10])
local windowStart = now - now % MINUTE
local windowEnd = windowStart + MINUTE

-- load returns nil for anything but a hash of whole numbers.
local function load(key)
  local flat, fields = redis.pcall('HGETALL', key), {}
  if flat.err then return nil end
  for i = 1, #flat, 2 do
    if #flat[i + 1] > 15 or not string.match(flat[i + 1], '^%d+$') then return nil end
    fields[flat[i]] = tonumber(flat[i + 1])
  end
  return setmetatable(fields, {__index = function() return 0 end})
end

local function save(key, fields)
  local flat = {}
  for name, value in pairs(fields) do
    table.insert(flat, name)
    table.insert(flat, string.format('%.0f', value))
  end
  if #flat > 0 then
    redis.call('HSET', key, unpack(flat))
    redis.call('PEXPIRE', key, TTL)
  end
end

local bucket, window, nextWindow = load(KEYS[1]), load(KEYS[2]), load(KEYS[3])

local function farFuture()
  return math.max(bucket.hold, bucket.last, window.seenAt, window.probeAt) > now + HORIZON
end

local function room()
  local left = bucket.limit - window.sent
  if window.seenAt == 0 then return left end
  return math.min(left, window.seenRemaining - (window.sent - window.seenTicket))
end

local function others()
  return math.max(bucket.limit - window.seenRemaining - window.seenTicket, 0)
end

local function learn()
  if ownLimit > 0 then bucket.limit = ownLimit end
  bucket.hold = math.max(bucket.hold, holdUntil)
  if seenAt < windowStart then return end
  local news
  if seenTicket == 0 or seenTicket > window.sent then
    -- Sent outside our count, as during an outage: it tells only of the room now.
    seenTicket, news = window.sent, seenRemaining < room()
  else
    news = seenTicket > window.seenTicket or seenRemaining < window.seenRemaining
  end
  if not news then return end
  window.seenAt, window.seenTicket, window.seenRemaining = seenAt, seenTicket, seenRemaining
  if window.baseAt == 0 then window.baseAt, window.baseOthers = seenAt, others() end
end

-- owed is what programs outside the fleet will spend between the latest reading and
-- the window's end, at their pace so far, plus two standard deviations.
local function owed()
  if window.seenAt == 0 or others() == 0 then return 0 end
  local pace = math.max(others() - window.baseOthers, 0) / math.max(window.seenAt - window.baseAt, 10000)
  local expected = math.min(pace, bucket.limit / 2 / MINUTE) * math.max(windowEnd - window.seenAt, 0)
  return expected + 2 * math.sqrt(expected)
end

local function free() return room() - reserve - owed() end

local function giveTicket()
  window.sent = window.sent + 1
  return window.sent, math.max(room(), 0)
end

-- nextTurn spreads what is free evenly over the time after the latest turn.
local function nextTurn()
  local last, evenGap = math.max(bucket.last, windowStart), MINUTE / math.max(bucket.limit - reserve, 1)
  if last >= windowEnd then return math.floor(last + evenGap) end
  if room() - reserve - window.booked < 1 then return windowEnd end
  local gap = (windowEnd - last) / (math.max(math.floor(free()) - window.booked, 0) + 1)
  -- What is owed is a forecast, so turns keep coming in case it was too high.
  if owed() >= 1 then gap = math.min(gap, 2 * evenGap) end
  return math.floor(last + gap)
end

local function admit()
  if reportOnly then return {0, 0, 0, 0} end
  if bucket.hold > now then return {0, 0, bucket.hold, 0} end
  if bucket.limit == 0 then
    -- One probe for the whole fleet, until its reply gives the limit.
    if now < window.probeAt + 1000 then return {0, -1, now + 250, 0} end
    window.probeAt = now
    return {giveTicket(), -1, 0, 0}
  end
  if skipQueue then
    if room() - reserve < 1 then return {0, 0, windowEnd, 0} end
    local ticket, left = giveTicket()
    return {ticket, left, 0, 0}
  end

  local queued = bucket.last > now
  if not queued then
    window.booked = 0
  elseif turn >= windowStart then
    window.booked = math.max(window.booked - 1, 0)
  end
  local plenty = not queued and free() > bucket.limit / 2
  local ticket, left = 0, 0
  if free() >= 1 and (turn > 0 or plenty or not queued and nextTurn() <= now) then
    ticket, left = giveTicket()
    bucket.last = math.max(bucket.last, now)
    if turn == 0 or plenty then return {ticket, left, 0, 0} end
  end

  -- A client that had to queue books its next turn now, so that a call costs one trip.
  local at = math.max(nextTurn(), now + 1)
  if at >= windowEnd + MINUTE then return {ticket, left, windowEnd + now % 1000, 0} end
  local booking = at < windowEnd and window or nextWindow
  bucket.last, booking.booked = at, booking.booked + 1
  return {ticket, left, at, 1}
end

local readable = bucket and window and nextWindow and window.sent <= 1000 + 10 * math.max(bucket.limit, ownLimit)
if readable and farFuture() and ownLimit == 0 then
  -- This client has had no reply yet, so the wrong clock may be its own.
  return {reportOnly and 0 or 1, -1, 0, 0}
end
if not readable or farFuture() then
  redis.call('DEL', KEYS[1], KEYS[2], KEYS[3])
  return redis.error_reply('the stored budget was unreadable, and has been cleared')
end

learn()
local grant = admit()
save(KEYS[1], bucket)
save(KEYS[2], window)
save(KEYS[3], nextWindow)
return grant
