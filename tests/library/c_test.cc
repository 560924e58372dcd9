#include <gtest/gtest.h>

#include <cstring>
#include <functional>

#include "support/files.h"
#include "support/paths.h"
#include "unspool/capture.h"
#include "unspool/unspool.h"

namespace unspool::test {
namespace {

constexpr uint64_t kSampleInstructions = 38330;

class FromC : public testing::Test {
 protected:
  ~FromC() override { unspool_session_free(&session_); }

  unspool_handle open(const char* const* options = nullptr) {
    unspool_handle capture = 0;
    EXPECT_EQ(unspool_open(session_, sample_.c_str(), options, &capture), UNSPOOL_OK);
    return capture;
  }
  unspool_handle read(unspool_handle capture) {
    unspool_handle reader = 0;
    EXPECT_EQ(unspool_read(session_, capture, nullptr, &reader), UNSPOOL_OK);
    return reader;
  }
  unspool_handle decoder(unspool_code_callback callback, void* user, const char* more = nullptr) {
    const char* const options[] = {"protocol=etm4", more, nullptr};
    unspool_handle made = 0;
    EXPECT_EQ(unspool_decoder_new(session_, options, callback, user, &made), UNSPOOL_OK);
    return made;
  }
  void feed_sample(unspool_handle to) {
    const std::string trace = read_file(sample_ + "/trace.bin");
    EXPECT_EQ(unspool_feed(session_, to, trace.data(), 100), UNSPOOL_OK);
    EXPECT_EQ(unspool_feed(session_, to, &trace[100], trace.size() - 100), UNSPOOL_OK);
    EXPECT_EQ(unspool_finish(session_, to), UNSPOOL_OK);
  }
  uint64_t sum(unspool_handle handle) {
    uint64_t instructions = 0;
    while (unspool_next(session_, handle, &batch_) == UNSPOOL_OK)
      for (const unspool_element& each : std::span(batch_.elements, batch_.size))
        if (unspool_kind(&each) == UNSPOOL_RANGE) instructions += each.as.range.count;
    return instructions;
  }
  uint64_t counted(unspool_handle handle) {
    const unspool_range_count* counts = nullptr;
    size_t size = 0;
    EXPECT_EQ(unspool_count(session_, handle, nullptr, &counts, &size), UNSPOOL_OK);
    uint64_t instructions = 0;
    for (const auto& each : std::span(counts, size)) instructions += each.count * each.range.count;
    return instructions;
  }
  bool says(const char* words) { return std::strstr(unspool_error(session_), words) != nullptr; }

  unspool_session* session_ = unspool_session_new();
  std::string sample_ = source_dir() / "samples/queens";
  std::string code_ = read_file(sample_ + "/queens");
  unspool_batch batch_{};
};

TEST_F(FromC, ReadsCountsAndLooksUp) {
  const unspool_handle capture = open();
  const unspool_handle reader = read(capture);
  EXPECT_EQ(sum(reader), kSampleInstructions);
  EXPECT_EQ(unspool_next(session_, reader, &batch_), UNSPOOL_END);
  EXPECT_EQ(counted(capture), kSampleInstructions);
  const char* const last[] = {"trace-id=0x10", "last=100", nullptr};
  EXPECT_EQ(sum(read(open(last))), 100U);
  const char* const time[] = {"time=20015998345000,20015998365000.5", nullptr};
  const TimeSpan span{{20015998345000}, {20015998365000, 500'000'000}};
  uint64_t within = 0;
  for (const RangeCount& each :
       Capture::open(sample_, {.selection = {.time = span}}).count().ranges)
    within += each.count * each.range.count;
  EXPECT_TRUE(within > 0 && within < kSampleInstructions) << within;
  EXPECT_EQ(sum(read(open(time))), within);

  unspool_losses losses;
  ASSERT_EQ(unspool_account(session_, reader, &losses), UNSPOOL_OK);
  EXPECT_GT(losses.scanned_bytes, 6000U);
  EXPECT_EQ(losses.faults, 0U);
  unspool_source_info source;
  EXPECT_EQ(unspool_source(session_, capture, 1, &source), UNSPOOL_END);
  ASSERT_EQ(unspool_source(session_, capture, 0, &source), UNSPOOL_OK);
  EXPECT_STREQ(source.protocol, "etm4");
  EXPECT_EQ(source.name, Capture::open(sample_).sources()[0].name);
  EXPECT_EQ(source.trace_id, 0x10);
  unspool_symbol_info symbol;
  ASSERT_EQ(unspool_symbol(session_, capture, source.space, 0x400160, &symbol), UNSPOOL_OK);
  EXPECT_STREQ(symbol.name, "is_safe");
  EXPECT_EQ(unspool_symbol(session_, capture, 999, 0x400160, &symbol), UNSPOOL_END);
  const char* text = nullptr;
  uint32_t line = 0;
  ASSERT_EQ(unspool_line(session_, capture, source.space, 0x400160, &text, &line), UNSPOOL_OK);
  EXPECT_TRUE(std::string(text).ends_with("queens.c"));
  EXPECT_EQ(unspool_problem(session_, capture, 0, &text), UNSPOOL_END);
  unspool_thread_info thread;
  EXPECT_EQ(unspool_thread(session_, capture, 0, &thread), UNSPOOL_OK);
  EXPECT_EQ(unspool_thread(session_, capture, 7, &thread), UNSPOOL_END);
  EXPECT_STREQ(unspool_kind_name(UNSPOOL_CUSTOM), "custom");
  EXPECT_STREQ(unspool_kind_name(200), "");
}

TEST_F(FromC, DecodesPiecesWithCodeFromABufferOrACallback) {
  const unspool_handle counting = decoder(nullptr, nullptr, "counting=1");
  ASSERT_EQ(unspool_add_code(session_, counting, 0x400000, code_.data(), code_.size()), UNSPOOL_OK);
  const unspool_handle listing = decoder(
      [](void* user, uint64_t address, uint8_t* into, size_t size) -> size_t {
        const auto& code = *static_cast<std::string*>(user);
        address -= 0x400000;
        return address < code.size() ? code.copy(reinterpret_cast<char*>(into), size, address) : 0;
      },
      &code_);
  for (int round = 0; round < 2; ++round) {
    feed_sample(counting);
    EXPECT_EQ(counted(counting), kSampleInstructions);
    feed_sample(listing);
    EXPECT_EQ(sum(listing), kSampleInstructions);
  }
  code_.clear();
  EXPECT_EQ(unspool_code_changed(session_, listing), UNSPOOL_OK);
  feed_sample(listing);
  EXPECT_EQ(sum(listing), 0U);
  unspool_losses losses;
  ASSERT_EQ(unspool_account(session_, listing, &losses), UNSPOOL_OK);
  EXPECT_GT(losses.faults, 0U);
}

TEST_F(FromC, EveryCallRefusesAHandleThatIsNotItsOwn) {
  const unspool_handle closed = open();
  const unspool_handle orphan = read(closed);
  ASSERT_EQ(unspool_next(session_, orphan, &batch_), UNSPOOL_OK);
  ASSERT_EQ(unspool_close(session_, closed), UNSPOOL_OK);
  const unspool_handle open_one = open();
  unspool_session* other = unspool_session_new();
  unspool_handle foreign = 0;
  ASSERT_EQ(unspool_open(other, sample_.c_str(), nullptr, &foreign), UNSPOOL_OK);

  const std::pair<unspool_session*, unspool_handle> wrong[] = {{session_, 0},
                                                               {session_, closed},
                                                               {session_, orphan},
                                                               {session_, foreign},
                                                               {nullptr, open_one}};
  for (const auto& [session, handle] : wrong) {
    unspool_handle reader = 1;
    const unspool_range_count* counts;
    size_t size;
    unspool_losses losses;
    unspool_source_info source;
    unspool_thread_info thread;
    unspool_symbol_info symbol;
    const char* text;
    uint32_t line;
    for (const unspool_status status :
         {unspool_close(session, handle), unspool_read(session, handle, nullptr, &reader),
          unspool_next(session, handle, &batch_),
          unspool_count(session, handle, nullptr, &counts, &size),
          unspool_account(session, handle, &losses), unspool_add_code(session, handle, 0, "x", 1),
          unspool_feed(session, handle, "x", 1), unspool_finish(session, handle),
          unspool_reset(session, handle), unspool_code_changed(session, handle),
          unspool_source(session, handle, 0, &source), unspool_thread(session, handle, 0, &thread),
          unspool_problem(session, handle, 0, &text),
          unspool_symbol(session, handle, 0, 0, &symbol),
          unspool_line(session, handle, 0, 0, &text, &line)})
      EXPECT_EQ(status, UNSPOOL_MISUSE);
    EXPECT_EQ(reader, 0U);
    EXPECT_EQ(batch_.size, 0U);
    EXPECT_STRNE(unspool_error(session), "");
  }
  EXPECT_EQ(sum(read(open_one)), kSampleInstructions);
  EXPECT_EQ(unspool_session_free(&other), UNSPOOL_OK);
  EXPECT_EQ(unspool_session_free(&other), UNSPOOL_MISUSE);
  EXPECT_EQ(unspool_session_free(nullptr), UNSPOOL_MISUSE);
}

TEST_F(FromC, EveryCallRefusesANullPointer) {
  const unspool_handle capture = open();
  const unspool_handle reader = read(capture);
  const unspool_handle stream = decoder(nullptr, nullptr);
  const char* const options[] = {"protocol=pt", nullptr};
  unspool_handle handle;
  const unspool_range_count* counts;
  size_t size;
  const char* text;
  uint32_t line;
  for (const unspool_status status :
       {unspool_open(nullptr, sample_.c_str(), nullptr, &handle),
        unspool_open(session_, nullptr, nullptr, &handle),
        unspool_open(session_, sample_.c_str(), nullptr, nullptr),
        unspool_read(session_, capture, nullptr, nullptr), unspool_next(session_, reader, nullptr),
        unspool_count(session_, capture, nullptr, nullptr, &size),
        unspool_count(session_, capture, nullptr, &counts, nullptr),
        unspool_account(session_, reader, nullptr),
        unspool_decoder_new(nullptr, options, nullptr, nullptr, &handle),
        unspool_decoder_new(session_, options, nullptr, nullptr, nullptr),
        unspool_add_code(session_, stream, 0, nullptr, 1),
        unspool_feed(session_, stream, nullptr, 1), unspool_source(session_, capture, 0, nullptr),
        unspool_thread(session_, capture, 0, nullptr),
        unspool_problem(session_, capture, 0, nullptr),
        unspool_symbol(session_, capture, 0, 0x400160, nullptr),
        unspool_line(session_, capture, 0, 0x400160, nullptr, &line),
        unspool_line(session_, capture, 0, 0x400160, &text, nullptr)})
    EXPECT_EQ(status, UNSPOOL_MISUSE);
  EXPECT_STREQ(unspool_explain(nullptr), "");
  EXPECT_STREQ(unspool_remedy(nullptr), "");
  EXPECT_EQ(sum(reader), kSampleInstructions);
}

TEST_F(FromC, ACallbackMayFailButNotReturnTooMuch) {
  size_t answer = SIZE_MAX;
  const unspool_handle handle = decoder(
      [](void* user, uint64_t, uint8_t*, size_t) { return *static_cast<size_t*>(user); }, &answer);
  feed_sample(handle);
  EXPECT_EQ(sum(handle), 0U);
  unspool_losses losses;
  ASSERT_EQ(unspool_account(session_, handle, &losses), UNSPOOL_OK);
  EXPECT_GT(losses.faults, 0U);

  answer = 4097;
  EXPECT_EQ(unspool_code_changed(session_, handle), UNSPOOL_OK);
  feed_sample(handle);
  EXPECT_EQ(unspool_next(session_, handle, &batch_), UNSPOOL_FAILED);
  EXPECT_TRUE(says("more bytes than it was asked for"));
}

TEST_F(FromC, SaysWhatIsWrong) {
  unspool_handle handle = 0;
  EXPECT_EQ(unspool_open(session_, (sample_ + "/nonesuch").c_str(), nullptr, &handle),
            UNSPOOL_BAD_INPUT);
  EXPECT_TRUE(says("nonesuch: cannot be read"));
  for (const char* option : {"elf", "=1", "cpu=x", "pid=0x80000000", "set=A", "time=1", "time=2,1",
                             "last=0", "jobs=1", "colour=1"}) {
    const char* const options[] = {option, nullptr};
    EXPECT_EQ(unspool_open(session_, sample_.c_str(), options, &handle), UNSPOOL_MISUSE) << option;
  }
  EXPECT_TRUE(says("colour=1"));
  EXPECT_EQ(unspool_decoder_new(session_, nullptr, nullptr, nullptr, &handle), UNSPOOL_BAD_INPUT);
  EXPECT_EQ(unspool_next(session_, decoder(nullptr, nullptr, "counting=1"), &batch_),
            UNSPOOL_MISUSE);
  const unspool_range_count* counts;
  size_t size;
  EXPECT_EQ(unspool_count(session_, decoder(nullptr, nullptr), nullptr, &counts, &size),
            UNSPOOL_MISUSE);
  EXPECT_EQ(unspool_next(session_, open(), &batch_), UNSPOOL_MISUSE);
  EXPECT_TRUE(says("not a reader"));
  EXPECT_EQ(unspool_finish(session_, open()), UNSPOOL_MISUSE);
}

TEST_F(FromC, ACallbackCanNeitherThrowThroughNorCloseItsDecoder) {
  unspool_handle handle = 0;
  std::function<void()> action = [&] {
    EXPECT_EQ(unspool_close(session_, handle), UNSPOOL_MISUSE);
    EXPECT_EQ(unspool_session_free(&session_), UNSPOOL_MISUSE);
    throw 1;
  };
  handle = decoder(
      [](void* user, uint64_t, uint8_t*, size_t) -> size_t {
        (*static_cast<std::function<void()>*>(user))();
        return 0;
      },
      &action);
  feed_sample(handle);
  EXPECT_EQ(unspool_next(session_, handle, &batch_), UNSPOOL_FAILED);
  ASSERT_EQ(unspool_add_code(session_, handle, 0x400000, code_.data(), code_.size()), UNSPOOL_OK);
  feed_sample(handle);
  EXPECT_EQ(sum(handle), kSampleInstructions);
}

template <typename Payload>
unspool_element as_c(const Payload& payload) {
  const Element element(0x123456789a, payload);
  unspool_element result;
  std::memcpy(&result, &element, sizeof result);
  EXPECT_EQ(unspool_kind(&result), static_cast<unsigned>(element.kind()));
  EXPECT_EQ(unspool_offset(&result), element.offset());
  return result;
}

#define EXPECT_FLAG(Type, member, field, flag, all) \
  EXPECT_EQ(as_c(Type{.field = true}).as.member.flags&(all), flag)

TEST(CLayout, FlagsAreTheBitFields) {
  EXPECT_FLAG(Range, range, conditional, UNSPOOL_RANGE_CONDITIONAL, 15);
  EXPECT_FLAG(Range, range, taken, UNSPOOL_RANGE_TAKEN, 15);
  EXPECT_FLAG(Range, range, no_path, UNSPOOL_RANGE_NO_PATH, 15);
  EXPECT_FLAG(Range, range, sample, UNSPOOL_RANGE_SAMPLE, 15);
  EXPECT_FLAG(Context, context, has_exception_level, UNSPOOL_CONTEXT_HAS_EXCEPTION_LEVEL, 15);
  EXPECT_FLAG(Context, context, has_context_id, UNSPOOL_CONTEXT_HAS_CONTEXT_ID, 15);
  EXPECT_FLAG(Context, context, has_vmid, UNSPOOL_CONTEXT_HAS_VMID, 15);
  EXPECT_FLAG(Context, context, thumb, UNSPOOL_CONTEXT_THUMB, 15);
  EXPECT_FLAG(Exception, exception, has_number, UNSPOOL_EXCEPTION_HAS_NUMBER, 31);
  EXPECT_FLAG(Exception, exception, has_return_address, UNSPOOL_EXCEPTION_HAS_RETURN_ADDRESS, 31);
  EXPECT_FLAG(Exception, exception, tail_chained, UNSPOOL_EXCEPTION_TAIL_CHAINED, 31);
  EXPECT_FLAG(Exception, exception, data_marker, UNSPOOL_EXCEPTION_DATA_MARKER, 31);
  EXPECT_FLAG(Exception, exception, at_branch_target, UNSPOOL_EXCEPTION_AT_BRANCH_TARGET, 31);
  EXPECT_FLAG(Time, time, has_cycles, UNSPOOL_TIME_HAS_CYCLES, 15);
  EXPECT_FLAG(Time, time, frequency_changed, UNSPOOL_TIME_FREQUENCY_CHANGED, 15);
  EXPECT_FLAG(Time, time, estimated, UNSPOOL_TIME_ESTIMATED, 15);
  EXPECT_FLAG(Time, time, attached, UNSPOOL_TIME_ATTACHED, 15);
  EXPECT_FLAG(Data, data, has_address, UNSPOOL_DATA_HAS_ADDRESS, 15);
  EXPECT_FLAG(Data, data, has_value, UNSPOOL_DATA_HAS_VALUE, 15);
  EXPECT_FLAG(Data, data, has_instruction, UNSPOOL_DATA_HAS_INSTRUCTION, 15);
  EXPECT_FLAG(Data, data, failed, UNSPOOL_DATA_FAILED, 15);
  EXPECT_FLAG(Message, message, has_master, UNSPOOL_MESSAGE_HAS_MASTER, 3);
  EXPECT_FLAG(Message, message, marked, UNSPOOL_MESSAGE_MARKED, 3);
}

}  // namespace
}  // namespace unspool::test
