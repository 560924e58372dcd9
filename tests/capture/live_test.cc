// Every socket here is one that the test itself listens on.
#include <arpa/inet.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "capture/traces.h"
#include "support/files.h"
#include "support/process.h"

namespace unspool::test {
namespace {

constexpr int kGiveUpAfter = 60'000;  // milliseconds; only a failing test waits so long

bool readable(int descriptor) {
  pollfd wanted{.fd = descriptor, .events = POLLIN};
  return poll(&wanted, 1, kGiveUpAfter) == 1;
}

class Server {
 public:
  enum Kind : uint8_t { kUnix, kTcp };

  explicit Server(Kind kind, bool listening = true)
      : listener_(socket(kind == kUnix ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    if (kind == kUnix) {
      sockaddr_un address{.sun_family = AF_UNIX};
      std::ranges::copy(dir_ / "swo", address.sun_path);
      EXPECT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
      name_ = "unix:" + dir_ / "swo";
    } else {
      sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
      socklen_t size = sizeof address;
      EXPECT_EQ(bind(listener_, reinterpret_cast<sockaddr*>(&address), size), 0);
      getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
      name_ = "tcp:127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    }
    if (listening) listen(listener_, 1);
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    hang_up();
    close(listener_);
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  // The first call waits for the client.
  void send(Bytes bytes) {
    if (client_ < 0 && readable(listener_))
      client_ = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    EXPECT_EQ(::send(client_, bytes.data(), bytes.size(), MSG_NOSIGNAL),
              static_cast<ssize_t>(bytes.size()));
  }
  // Of a Unix socket.
  void wait_until_read() const {
    for (int queued = 0; ioctl(client_, TIOCOUTQ, &queued) == 0 && queued != 0;) usleep(20);
  }
  void hang_up() {
    if (client_ >= 0) close(std::exchange(client_, -1));
  }
  [[nodiscard]] std::future<void> serve(const Data& bytes, bool then_hang_up = true) {
    return std::async(std::launch::async, [=, this] {
      send(bytes);
      if (then_hang_up) hang_up();
    });
  }

 private:
  TempDir dir_;
  std::string name_;
  int listener_;
  int client_ = -1;
};

// The command, with its standard output on a pipe.
class Running {
 public:
  explicit Running(std::vector<std::string> words) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    // A shell's background jobs ignore SIGINT, and a child would inherit that.
    words.insert(words.begin(), {"env", "--default-signal=INT", unspool_path()});
    std::vector<char*> argv;
    argv.reserve(words.size() + 1);
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    if (posix_spawnp(&child_, argv[0], &actions, nullptr, argv.data(), environ) != 0)
      throw std::runtime_error("cannot run the command");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    output_ = ends[0];
  }

  bool prints(std::string_view text) {
    std::array<char, 4096> piece{};
    while (printed_.find(text) == std::string::npos) {
      const ssize_t size = readable(output_) ? read(output_, piece.data(), piece.size()) : 0;
      if (size <= 0) return false;
      printed_.append(piece.data(), static_cast<size_t>(size));
    }
    return true;
  }
  // Returns the status, as wait() gives it.
  [[nodiscard]] int interrupt() const {
    kill(child_, SIGINT);
    int status = -1;
    waitpid(child_, &status, 0);
    close(output_);
    return status;
  }

 private:
  pid_t child_ = 0;
  int output_;
  std::string printed_;
};

Data two_sources_and_a_stranger(std::mt19937& random, bool padded) {
  FrameEncoder encoder;
  for (int i = 0; i < 150; ++i) {
    encoder.add(1, itm_packets(random, 1 + random() % 3));
    if (i > 100) encoder.add(0x22, itm_packets(random, 1));
    if (i % 30 == 0) encoder.add(3, etm4_visits(Data(10, 0x31)));
    if (padded) encoder.flush();
    if (i == 120 && !padded) encoder.barrier();
  }
  return encoder.finish();
}

TEST(Live, PiecesOfAnySizeGiveTheElementsOfTheWholeFile) {
  std::mt19937 random(6);
  const TempDir dir;
  for (int round = 0; round < 20; ++round) {
    const Data frames = two_sources_and_a_stranger(random, round % 5 == 4);
    const Data port = with_port_syncs(frames, 3, 11);
    const auto [framing, whole] =
        std::vector<std::pair<std::string, Data>>{{"none", itm_packets(random, 300)},
                                                  {"memory", frames},
                                                  {"tpiu", port},
                                                  {"dstream", in_dstream_blocks(port)},
                                                  {"unsynced", frames}}[round % 5];
    Data bytes = whole;
    if (round >= 10) bytes.erase(bytes.end() - static_cast<ptrdiff_t>(1 + random() % 700));
    // How much of the start decides the framing depends on the sender's pace, so it is told.
    const Capture stored =
        Capture::open(dir.write("whole", bytes), {.protocol = "itm", .framing = framing});

    Server server(Server::kUnix);
    const size_t largest = std::array<size_t, 4>{3, 17, 100, 1500}[round % 4];
    auto sending = std::async(std::launch::async, [&] {
      for (Bytes rest = bytes; !rest.empty();) {
        const size_t size = std::min<size_t>(1 + random() % largest, rest.size());
        server.send(rest.first(size));
        server.wait_until_read();
        rest = rest.subspan(size);
      }
      server.hang_up();
    });
    const Capture live =
        Capture::open(server.name(), {.protocol = "itm", .framing = framing, .live = true});
    const Listings listings = by_trace_id(live);
    EXPECT_TRUE(live.is_live());
    EXPECT_EQ(live.trace_bytes(), bytes.size());
    EXPECT_TRUE(listings.size() >= (framing == "none" ? 1 : 2) && listings == by_trace_id(stored))
        << round;
    EXPECT_EQ(live.problems().empty(), stored.problems().empty()) << round;
    EXPECT_THROW(static_cast<void>(live.read()), Error);
  }
}

TEST(Live, FindsTheFramingOfWhatALoopbackServerSends) {
  std::mt19937 random(7);
  const TempDir dir;
  Data bytes;
  while (bytes.size() < 100'000) append(bytes, two_sources_and_a_stranger(random, true));
  bytes.erase(bytes.begin(), bytes.begin() + 5);
  const Listings expected =
      by_trace_id(Capture::open(dir.write("whole", bytes), {.protocol = "itm"}));
  ASSERT_EQ(expected.size(), 2U);
  for (const bool live : {true, false}) {
    Server server(Server::kTcp);
    auto sending = server.serve(bytes);
    const Capture capture = Capture::open(server.name(), {.protocol = "itm", .live = live});
    EXPECT_EQ(capture.is_live(), live);
    EXPECT_TRUE(by_trace_id(capture) == expected);
    EXPECT_HOLDS(problems_of(capture), "trace ID 0x3 are left out");
  }
}

TEST(Live, AnEtm4DataStreamIsNamedAndLeftOut) {
  Data frames = framed(0x10, etm4_visits(Data(100, 0x31)));
  append(frames, framed(0x11, etm4_visits(Data(100, 0x31))));
  Server server(Server::kUnix);
  auto sending = server.serve(frames);
  const Capture capture = Capture::open(
      server.name(), {.protocol = "etm4", .settings = {{"TRCCONFIGR", "0x10001"}}, .live = true});
  EXPECT_EQ(by_trace_id(capture).size(), 1U);
  EXPECT_EQ(capture.problems().size(), 1U);
  EXPECT_HOLDS(problems_of(capture), "trace ID 0x11 is ETMv4 data trace");
}

TEST(Live, ACallerCanStopIt) {
  const TempDir dir;
  Server server(Server::kUnix);
  auto sending = server.serve(framed(0x10, etm4_visits(Data(100, 0x31))), false);
  std::atomic<bool> stop = false;
  const Capture capture =
      Capture::open(server.name(), {.raws = {{dir.write("code", a64_block(3)), 0x1000}},
                                    .protocol = "etm4",
                                    .live = true,
                                    .stop = &stop});
  const Counts counts = capture.count({.before_waiting = [&] { stop = true; }});
  ASSERT_EQ(counts.ranges.size(), 1U);
  EXPECT_EQ(counts.ranges[0].count, 100U);
}

TEST(Live, SaysWhyItCannotRead) {
  EXPECT_HOLDS(refusal(Server(Server::kTcp, false).name()),
               "cannot connect: Connection refused; start the trace server");
  EXPECT_HOLDS(refusal("unix:" + TempDir() / "absent"), "cannot connect");
  EXPECT_HOLDS(refusal("tcp:no-port"), "write tcp:HOST:PORT");
  Server silent(Server::kUnix);
  auto closing = silent.serve({});
  EXPECT_HOLDS(refusal(silent.name(), {.protocol = "itm", .live = true}), "is empty");
  Server endless(Server::kUnix);
  auto sending = endless.serve(itm_text("hello\n"), false);
  EXPECT_HOLDS(refusal(endless.name()), "say which with --protocol");
}

TEST(LiveCommand, PrintsEachLineBeforeTheNextIsSent) {
  Server plain(Server::kTcp);
  Running first({"decode", plain.name(), "--protocol", "itm"});
  plain.send(itm_text("one\n"));
  EXPECT_TRUE(first.prints("one"));
  plain.send(itm_text("two\n"));
  EXPECT_TRUE(first.prints("two"));
  EXPECT_EQ(first.interrupt(), 0);

  Server frames(Server::kUnix);
  Running second({"decode", frames.name(), "--protocol", "itm"});
  frames.send(framed(1, itm_text("one\n")));
  EXPECT_TRUE(second.prints("one"));
  frames.send(framed(2, itm_text("from a new source\n")));
  EXPECT_TRUE(second.prints("from a new source"));
  EXPECT_EQ(second.interrupt(), 0);
}

TEST(LiveCommand, CtrlCWritesTheProfileSoFar) {
  const TempDir dir;
  Server server(Server::kUnix);
  Running command({"profile", server.name(), "--protocol", "etm4", "--raw",
                   dir.write("code", a64_block(3)) + "@0x1000", "--format", "json", "-o",
                   dir / "out"});
  server.send(etm4_visits(Data(4115, 0x31)));
  server.wait_until_read();
  EXPECT_EQ(command.interrupt(), 0);
  EXPECT_HOLDS(read_file(dir / "out"), "12345");
}

TEST(LiveCommand, ReadsStandardInputFromAPipeOrAFile) {
  const TempDir dir;
  std::mt19937 random(8);
  const std::string file = dir.write("swo", framed(1, itm_packets(random, 500)));
  const std::string expected =
      run_unspool({"decode", file, "--protocol", "itm", "--format", "jsonl"}).out;
  ASSERT_GT(expected.size(), 10'000U);
  EXPECT_TRUE(
      run_unspool({"decode", "-", "--protocol", "itm", "--format", "jsonl"}, {.input_file = file})
          .out == expected);
  for (const char* name : {"-", "/dev/stdin"})
    EXPECT_TRUE(
        output_of({"sh", "-c", R"(cat "$1" | "$0" decode "$2" --protocol itm --format jsonl)",
                   unspool_path(), file, name}) == expected);
}

}  // namespace
}  // namespace unspool::test
