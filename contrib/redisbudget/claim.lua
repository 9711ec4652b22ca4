-- This script decides whether one client of a fleet may send one request. It answers a
-- linkharbor.BudgetClaim with a linkharbor.BudgetGrant. Redis runs one script at a time,
-- so no two clients can be given the same part of the budget, and no lock is needed.
--
-- Words
--
--   window   One whole minute of the service's clock. The limit applies to each window.
--   ticket   The number of a request within its window, from 1. A client may send only
--            with a ticket, and giving one is the only thing that spends budget.
--   turn     A time at which a client is to come back and ask again. A turn spends
--            nothing, so a process that dies leaves only one idle turn behind.
--   reading  The X-RateLimit-Remaining of a reply, with the ticket of its request.
--   room     How many more requests the service would accept in this window.
--   others   Programs that use the same workspace but not this script.
--
-- How it works
--
-- While over half the limit is free and no client is queued, each claim gets a ticket at
-- once. After that, clients queue: each is given a turn, and the turns are spread evenly
-- over the rest of the window. A client that comes back for its turn gets a ticket and its
-- next turn together, so a busy client needs one round trip to Redis for each request.
--
-- For example, the limit is 100, and at second 10 the fleet has sent 50 requests. The 50
-- that are left are spread over the 50 seconds that are left. The next client gets no
-- ticket but a turn at about second 11, and the one after it a turn at about second 12.
--
-- Each claim also brings what its client has learnt: the limit, its latest reading, and
-- the end of a 429's wait. If the reply to ticket 50 had a Remaining of 40 and not 50, then
-- others have spent 10. The script measures their pace, and leaves room for them.
--
-- What is stored
--
-- Each key is a hash of whole numbers, in which a missing field counts as 0. The keys and
-- the names of their fields are a stored format. Clients of different releases use the
-- same keys at the same time, so do not rename a field or change its meaning.
--
--   KEYS[1], the bucket
--     limit          how many requests a window allows; 0 until a client has told it
--     hold           the end of the latest 429's wait
--     last           the latest turn that was booked, or the time of the latest ticket
--                    that did not skip the queue, whichever is later
--   KEYS[2], this window
--     sent           how many tickets have been given
--     booked         how many turns are booked and not yet kept
--     probeAt        when the latest probe was given its ticket
--     seenAt         when the latest reading came; 0 if there is none
--     seenTicket     the ticket of that reading
--     seenRemaining  the Remaining of that reading
--     baseAt         when the first reading came
--     baseOthers     how many requests others had made by the first reading
--   KEYS[3], the next window
--     booked         as above
--
-- All times are Unix milliseconds on the service's clock, as the client estimates it.
-- The clock of Redis is used only to expire keys.

local SECOND = 1000
local MINUTE = 60 * SECOND

-- A key is used during its own window and the one before, so it must outlive both.
local KEY_LIFE = 3 * MINUTE

-- Turns are booked only in this window and the next. A stored time that is further ahead
-- than those two and a few seconds comes from a wrong clock, or is garbage.
local HORIZON = 2 * MINUTE + 5 * SECOND

-- Lua's numbers hold this many digits exactly.
local MAX_DIGITS = 15

-- If a probe has not brought the limit after this long, another client may send one.
local PROBE_TIMEOUT = SECOND

-- Clients that wait for a probe ask again after this long.
local PROBE_POLL = 250

-- The pace of others is averaged over at least this long, so that a few of their requests
-- between two close readings do not look like a flood.
local MIN_PACE_SPAN = 10 * SECOND

local NO_TICKET = 0
local ROOM_UNKNOWN = -1

-- The fields of the BudgetClaim, in the order in which claimArgs in budget.go sends them.
-- A time that is not set is 0.
local claim = {
  now = tonumber(ARGV[1]),
  limit = tonumber(ARGV[2]), -- 0 if this client has not been told the limit yet
  reserve = tonumber(ARGV[3]), -- how much of the limit this request must leave unused
  reportOnly = ARGV[4] == '1', -- the client brings news, and has nothing to send
  skipQueue = ARGV[5] == '1', -- the request needs only room, and no turn
  turn = tonumber(ARGV[6]), -- the turn that the client has come back for
  seenAt = tonumber(ARGV[7]),
  seenTicket = tonumber(ARGV[8]),
  seenRemaining = tonumber(ARGV[9]),
  holdUntil = tonumber(ARGV[10]),
}

local now = claim.now
local windowStart = now - now % MINUTE
local windowEnd = windowStart + MINUTE

-- Loading and saving ----------------------------------------------------------------------

local missingIsZero = {
  __index = function()
    return 0
  end,
}

-- load returns the fields of a hash, or nil if key holds anything but whole numbers in a
-- hash. A key that does not exist is an empty hash. If Redis will not read the key, load
-- ends the script with an error.
local function load(key)
  -- pcall returns the error for a key of another type, where call would end the script.
  local namesAndValues = redis.pcall('HGETALL', key)
  if namesAndValues.err then
    local isOfAnotherType = string.find(namesAndValues.err, 'WRONGTYPE', 1, true)
    if isOfAnotherType then
      return nil
    end

    -- Any other error, such as a denial by the ACL, says nothing about what the key holds.
    error('HGETALL failed: ' .. namesAndValues.err, 0)
  end

  local fields = {}
  for i = 1, #namesAndValues, 2 do
    local name = namesAndValues[i]
    local value = namesAndValues[i + 1]

    local isWholeNumber = #value <= MAX_DIGITS and string.match(value, '^%d+$')
    if not isWholeNumber then
      return nil
    end
    fields[name] = tonumber(value)
  end
  return setmetatable(fields, missingIsZero)
end

-- save writes the fields that were loaded or set, and renews the key's life. If there are
-- none, it makes no key.
local function save(key, fields)
  local namesAndValues = {}
  for name, value in pairs(fields) do
    table.insert(namesAndValues, name)
    -- This format never has an exponent or a fraction, which load would refuse.
    table.insert(namesAndValues, string.format('%.0f', value))
  end

  if #namesAndValues > 0 then
    redis.call('HSET', key, unpack(namesAndValues))
    redis.call('PEXPIRE', key, KEY_LIFE)
  end
end

-- The functions below work on these tables, which are saved at the end of the script.
local bucket = load(KEYS[1])
local window = load(KEYS[2])
local nextWindow = load(KEYS[3])

-- Questions, which change nothing ---------------------------------------------------------

-- isReadable reports whether all three keys could be loaded, and the count is believable.
local function isReadable()
  if not (bucket and window and nextWindow) then
    return false
  end

  -- The count can be above the limit, as when the limit has been lowered, but not this far.
  local believable = 1000 + 10 * math.max(bucket.limit, claim.limit)
  return window.sent <= believable
end

-- hasTimeBeyondHorizon reports whether a stored time is too far ahead of this client's.
local function hasTimeBeyondHorizon()
  local latest = math.max(bucket.hold, bucket.last, window.seenAt, window.probeAt)
  return latest > now + HORIZON
end

local function hasReading()
  return window.seenAt ~= 0
end

-- room returns how many more requests the service would accept. It can be negative.
local function room()
  local byOurCount = bucket.limit - window.sent
  if not hasReading() then
    return byOurCount
  end

  -- A reading includes what others have spent, but not the tickets given after its own.
  local sentSinceReading = window.sent - window.seenTicket
  local byReading = window.seenRemaining - sentSinceReading
  return math.min(byOurCount, byReading)
end

-- spentByOthers returns how many requests others had made by the latest reading.
local function spentByOthers()
  local spentByAll = bucket.limit - window.seenRemaining
  return math.max(spentByAll - window.seenTicket, 0)
end

-- expectedOfOthers returns how many requests others may still make, from the latest reading
-- to the end of the window.
local function expectedOfOthers()
  if not hasReading() or spentByOthers() == 0 then
    return 0
  end

  local spentSinceFirstReading = math.max(spentByOthers() - window.baseOthers, 0)
  local span = math.max(window.seenAt - window.baseAt, MIN_PACE_SPAN)

  -- The pace counts only up to half the limit a minute, so that the fleet is not starved.
  local highestPace = bucket.limit / 2 / MINUTE
  local pace = math.min(spentSinceFirstReading / span, highestPace)

  -- A count of requests that come at random has its square root as its standard deviation.
  -- Two of those are the margin for bad luck.
  local timeLeft = math.max(windowEnd - window.seenAt, 0)
  local expected = pace * timeLeft
  return expected + 2 * math.sqrt(expected)
end

-- roomAboveReserve returns the room that this claim may use.
local function roomAboveReserve()
  return room() - claim.reserve
end

-- free returns the room that this claim may use and that others are not expected to need.
local function free()
  return roomAboveReserve() - expectedOfOthers()
end

-- nextTurn returns the time of the turn that comes after the latest one.
local function nextTurn()
  local latestTurn = math.max(bucket.last, windowStart)
  local evenGap = MINUTE / math.max(bucket.limit - claim.reserve, 1)

  -- The queue already reaches into the next window, which will have its whole limit.
  if latestTurn >= windowEnd then
    return math.floor(latestTurn + evenGap)
  end

  -- All the room in this window is booked, so the turn is the first of the next one.
  if roomAboveReserve() - window.booked < 1 then
    return windowEnd
  end

  -- The turns that can still be booked divide the rest of the window evenly. One gap is
  -- added so that the last of them comes before the window's end, and not at it.
  local turnsLeft = math.max(math.floor(free()) - window.booked, 0)
  local gap = (windowEnd - latestTurn) / (turnsLeft + 1)

  -- Others may need less than expected. Keep the turns coming, so that a client is there
  -- to use the room if they do.
  if expectedOfOthers() >= 1 then
    gap = math.min(gap, 2 * evenGap)
  end
  return math.floor(latestTurn + gap)
end

-- Recording what the client has learnt ----------------------------------------------------

-- recordReading stores the claim's reading, if it says more than the stored one.
local function recordReading()
  -- This is also the case if the claim has no reading, since seenAt is then 0.
  local isOfEarlierWindow = claim.seenAt < windowStart
  if isOfEarlierWindow then
    return
  end

  local ticket = claim.seenTicket
  local isNews

  local wasCounted = ticket ~= NO_TICKET and ticket <= window.sent
  if wasCounted then
    -- Readings can arrive in another order than their tickets.
    isNews = ticket > window.seenTicket or claim.seenRemaining < window.seenRemaining
  else
    -- The request is not in this window's count, for example because Redis was down or has
    -- lost its keys. So its reading is taken to be about the present, and is believed only
    -- if it leaves less room.
    ticket = window.sent
    isNews = claim.seenRemaining < room()
  end
  if not isNews then
    return
  end

  window.seenAt = claim.seenAt
  window.seenTicket = ticket
  window.seenRemaining = claim.seenRemaining

  local isFirstReading = window.baseAt == 0
  if isFirstReading then
    window.baseAt = claim.seenAt
    window.baseOthers = spentByOthers()
  end
end

-- recordNews stores the limit, the 429's wait and the reading that the claim brings.
local function recordNews()
  if claim.limit > 0 then
    bucket.limit = claim.limit
  end
  bucket.hold = math.max(bucket.hold, claim.holdUntil)
  recordReading()
end

-- Deciding --------------------------------------------------------------------------------
--
-- A grant is a table with any of these fields. The empty one gives and asks for nothing.
--
--   ticket  the request's ticket; without one, nothing may be sent
--   room    the Remaining that the reply should show, or ROOM_UNKNOWN
--   next    when to ask again
--   booked  true if next is a turn that is kept for this client

-- giveTicket spends one request of the budget, and returns the grant for it.
local function giveTicket()
  window.sent = window.sent + 1
  return { ticket = window.sent, room = math.max(room(), 0) }
end

-- admitProbe decides while no client knows the limit. The whole fleet then sends only one
-- request, the probe, and waits for its reply to tell the limit.
local function admitProbe()
  local probeIsUnderWay = now < window.probeAt + PROBE_TIMEOUT
  if probeIsUnderWay then
    return { room = ROOM_UNKNOWN, next = now + PROBE_POLL }
  end

  window.probeAt = now
  local grant = giveTicket()
  grant.room = ROOM_UNKNOWN
  return grant
end

-- admitOutOfTurn decides on a request that skips the queue. It may use room that is booked,
-- or that others are expected to need.
local function admitOutOfTurn()
  if roomAboveReserve() < 1 then
    return { next = windowEnd }
  end
  return giveTicket()
end

-- bookTurn books the client's next turn, and adds it to grant.
local function bookTurn(grant)
  local turn = math.max(nextTurn(), now + 1)

  -- The next window is full too, and there is no key for the one after it. The client is
  -- told to ask again in the next window's first second. The milliseconds of now spread
  -- such clients over that second.
  if turn >= windowEnd + MINUTE then
    grant.next = windowEnd + now % SECOND
    return
  end

  if turn < windowEnd then
    window.booked = window.booked + 1
  else
    nextWindow.booked = nextWindow.booked + 1
  end
  bucket.last = turn

  grant.next = turn
  grant.booked = true
end

-- admitInTurn decides on an ordinary request. It gives a ticket, a turn, or both.
local function admitInTurn()
  local hasTurn = claim.turn > 0
  local queueIsEmpty = bucket.last <= now

  if queueIsEmpty then
    -- Every booked turn has come. Any that is still counted was not kept.
    window.booked = 0
  elseif claim.turn >= windowStart then
    -- The client is keeping a turn that was counted in this window.
    window.booked = math.max(window.booked - 1, 0)
  end

  -- A client without a turn may go only if that overtakes nobody. Either there is no need
  -- to pace yet, or the turn that it would be given has already come.
  local hasPlenty = queueIsEmpty and free() > bucket.limit / 2
  local nextTurnHasCome = queueIsEmpty and nextTurn() <= now
  local mayGo = hasTurn or hasPlenty or nextTurnHasCome

  local grant = {}
  if mayGo and free() >= 1 then
    grant = giveTicket()
    bucket.last = math.max(bucket.last, now)

    -- A client that had to queue is likely to have more to send. Booking its next turn
    -- now saves it a round trip. Any other client needs none.
    local staysInQueue = hasTurn and not hasPlenty
    if not staysInQueue then
      return grant
    end
  end

  bookTurn(grant)
  return grant
end

-- admit returns the grant for the claim, and counts any ticket or turn that it gives.
local function admit()
  if claim.reportOnly then
    return {}
  end

  -- One client's 429 holds back the whole fleet.
  if bucket.hold > now then
    return { next = bucket.hold }
  end

  if bucket.limit == 0 then
    return admitProbe()
  end
  if claim.skipQueue then
    return admitOutOfTurn()
  end
  return admitInTurn()
end

-- toReply turns a grant into the four numbers that parseGrant in budget.go reads.
local function toReply(grant)
  local booked = 0
  if grant.booked then
    booked = 1
  end
  return { grant.ticket or NO_TICKET, grant.room or 0, grant.next or 0, booked }
end

-- The script's steps ----------------------------------------------------------------------

-- clearAndFail deletes the keys, so that the next claim starts afresh. The error makes this
-- client raise an alert, and pace itself for a while.
local function clearAndFail()
  redis.call('DEL', KEYS[1], KEYS[2], KEYS[3])
  return redis.error_reply('the stored budget was unreadable, and has been cleared')
end

if not isReadable() then
  return clearAndFail()
end

if hasTimeBeyondHorizon() then
  local clientHasHadReply = claim.limit ~= 0
  if clientHasHadReply then
    return clearAndFail()
  end

  -- A client learns the service's time from a reply, so the wrong clock may be this
  -- client's own. Leave the keys as they are, and let it send a request to set its clock.
  if claim.reportOnly then
    return toReply({ room = ROOM_UNKNOWN })
  end
  return toReply({ ticket = 1, room = ROOM_UNKNOWN })
end

recordNews()
local grant = admit()

save(KEYS[1], bucket)
save(KEYS[2], window)
save(KEYS[3], nextWindow)

return toReply(grant)
